//! The workers of one framework in one project, and what they have learnt so far.

mod messages;
mod starts;
mod trials;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use camino::Utf8PathBuf;
use dashmap::DashMap;

use starts::Starts;

use super::ahead::Ahead;
use super::boot::{Boot, WarmStart};
use super::databases::KnownDatabases;
use super::exchange::Limits;
use super::fixtures::KnownFixtures;
use super::folder::RunFolder;
use super::known_tests::KnownTests;
use super::made_files::MadeFiles;
use super::scratch::{self, ScratchPool};
use super::slot::Slot;
use super::transcript::Transcript;
use super::warm::{Keeper, WarmWorkers};
use super::wire::{Ask, Plan, Settings, Watching};
use crate::framework::{Launch, Preambles, Quirks};
use crate::model::*;
use crate::project::Project;
use crate::project::ruby::Toolchain;
use crate::project::write_purpose::WritePurposes;
use crate::sync::lock;

#[derive(Clone, Default)]
pub struct Options {
    pub jobs: usize,
    pub cold: bool,
    /// Whether trials that do not watch state still look for rows and files.
    pub leftovers: bool,
    /// An example that is the only one of its lines stays the same test under another name. Where its pass would
    /// clear a failure, that is not sure enough.
    pub names_may_vary: bool,
    /// Runs Rails' task `test:prepare` before the first trial.
    pub prepare_rails: bool,
    /// As under the project's own runner, tests use the databases themselves, and what they leave stays.
    pub in_place: bool,
    pub limits: Limits,
    /// The folders and the files that the user named.
    pub folders: Vec<Utf8PathBuf>,
    pub named: Vec<Utf8PathBuf>,
    /// deflake's own command for these runs, without a seed.
    pub own_command: String,
}

/// How far a long trial has come.
pub struct Pace {
    pub elapsed: Duration,
    /// Of its tests.
    pub share: f64,
    pub workers: usize,
}

/// What a process does, as it happens.
pub enum Live<'l> {
    /// Printed outside of any test, in a run of the project's own order.
    Line { worker: usize, text: &'l str },
    /// `planned` are the tests of the whole run.
    Finished { result: &'l TestResult, planned: usize },
}

pub struct Pool<'a> {
    /// With it, outcomes also have the output of their failed tests.
    pub on_live: Option<&'a (dyn Fn(Live) + Sync)>,
    /// 0 until it is known.
    pub(super) workers_asked_for: AtomicUsize,
    pub on_pace: Option<&'a (dyn Fn(Pace) + Sync)>,
    pub(super) project: Project,
    pub(super) options: Options,
    pub(super) preambles: Preambles,
    pub(super) write_purposes: DashMap<Utf8PathBuf, WritePurposes>,
    pub(super) databases: KnownDatabases,
    pub(super) fixtures: KnownFixtures,
    pub(super) made_files: MadeFiles,
    listen: &'a (dyn Fn(Event) + Sync),
    launch: Mutex<Arc<Launch>>,
    slots: Vec<Mutex<Slot>>,
    ahead: Mutex<Option<Ahead>>,
    scratch: Mutex<Option<Box<ScratchPool<'a>>>>,
    pub(super) tests: Arc<KnownTests>,
    run_folder: Mutex<Option<Arc<RunFolder>>>,
    watched: OnceLock<scratch::Watched>,
    /// The worker that was first seen to use each database.
    stores: Mutex<HashMap<String, usize>>,
    last_pace: Mutex<Instant>,
    keeper: Option<Keeper<'a>>,
    seen: Seen,
    starts: Starts,
    earlier_errors: Mutex<Vec<Failure>>,
    needs_preparing: Mutex<bool>,
}

#[derive(Default)]
struct Seen {
    a_test: AtomicBool,
    parallel: AtomicBool,
    quirks: Mutex<Quirks>,
    leftovers: AtomicBool,
}

impl<'a> Pool<'a> {
    pub fn new(
        project: &Project,
        launch: Launch,
        options: Options,
        listen: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        let numbers = (project.config.first_worker.get()..).take(options.jobs.max(1));
        Pool {
            on_live: None,
            workers_asked_for: 0.into(),
            on_pace: None,
            project: project.clone(),
            preambles: Preambles::new(&project.root),
            write_purposes: DashMap::new(),
            databases: KnownDatabases::default(),
            fixtures: KnownFixtures::default(),
            made_files: MadeFiles::default(),
            listen,
            launch: Mutex::new(Arc::new(launch)),
            slots: numbers.map(|number| Mutex::new(Slot::new(number))).collect(),
            ahead: Mutex::default(),
            scratch: Mutex::default(),
            tests: Arc::default(),
            run_folder: Mutex::default(),
            watched: OnceLock::new(),
            stores: Mutex::default(),
            last_pace: Mutex::new(Instant::now()),
            keeper: None,
            seen: Seen::default(),
            starts: Starts::new(options.cold),
            earlier_errors: Mutex::default(),
            needs_preparing: options.prepare_rails.into(),
            options,
        }
    }

    /// Takes over the workers that are still fresh, and hands its own back when it is dropped.
    pub fn share_with(&mut self, warm: &'a WarmWorkers) {
        if warm.keeps() {
            let keeper = Keeper::new(warm, &self.project.root);
            for mut slot in self.slots.iter().map(lock) {
                slot.booted = keeper.take(&self.launch(), slot.number);
            }
            self.keeper = Some(keeper);
        }
    }

    pub fn run(&self, trial: &Trial) -> Result<Outcome, Stop> {
        Ok(self.run_in(&mut lock(&self.slots[0]), trial, |_| {})?.outcome)
    }

    /// Loads the files and runs no test. With `lines`, tells which tests are on each.
    pub fn list(&self, files: &[Utf8PathBuf], lines: &[Place]) -> Result<Transcript, Stop> {
        self.ask(files, Ask::List { lines: lines.to_vec() })
    }

    /// Loads the files, and has the runtime answer in place of running their tests.
    pub(super) fn ask(&self, files: &[Utf8PathBuf], ask: Ask) -> Result<Transcript, Stop> {
        let trial = Trial { files: files.to_vec(), ..Trial::default() };
        self.run_in(&mut lock(&self.slots[0]), &trial, |plan| plan.ask = Some(ask.clone()))
    }

    pub fn try_boot(&self, files: &[Utf8PathBuf]) -> Result<WarmStart, Stop> {
        let boot =
            lock(&self.slots[0]).boot_for(self, &Trial { files: files.to_vec(), ..Trial::default() })?;
        Ok(match boot {
            Boot::Ready(booted) => WarmStart::Yes { versions: booted.versions, variation: booted.variation },
            Boot::Unshared if self.options.cold => WarmStart::Never,
            Boot::Unshared => WarmStart::Unsafe,
            Boot::Failed(transcript) => WarmStart::BootFails(transcript.outcome.errors),
        })
    }

    /// The test, and those that nothing but their position tells from it.
    pub fn look_alikes(&self, test: &TestRef) -> Vec<TestRef> {
        self.tests.look_alikes(test)
    }

    /// For errors of loading that a further try got past. The next run has them as its own.
    pub fn keep_errors(&self, errors: Vec<Failure>) {
        lock(&self.earlier_errors).extend(errors);
    }

    /// Takes away the files that trials have made in the project.
    pub fn remove_made_files(&self) {
        if !self.options.in_place {
            self.made_files.remove(&self.project.root, |_| true);
        }
    }

    pub(super) fn tell(&self, notice: Notice) {
        (self.listen)(Event::Notice(notice));
    }

    /// For when they have given wrong answers.
    pub fn forget_boots(&self) {
        self.slots.iter().for_each(|slot| lock(slot).booted = None);
        self.keeper.iter().for_each(Keeper::forget);
    }

    pub fn launch(&self) -> Arc<Launch> {
        lock(&self.launch).clone()
    }

    /// The project would run its tests at once.
    pub fn is_parallel(&self) -> bool {
        self.seen.parallel.load(SeqCst)
    }

    fn run_in(&self, slot: &mut Slot, trial: &Trial, adjust: impl Fn(&mut Plan)) -> Result<Transcript, Stop> {
        if trial.conditions.scratch {
            let mut scratch = lock(&self.scratch);
            let scratch = match &mut *scratch {
                Some(scratch) => scratch,
                none => none.insert(Box::new(ScratchPool::beside(self)?)),
            };
            scratch.pool.remove_made_files();
            scratch.arrange(&self.project.root, &trial.conditions.without)?;
            let trial = Trial {
                conditions: Conditions { scratch: false, ..trial.conditions.clone() },
                ..trial.clone()
            };
            // It has this slot's number, and so a database that no other worker is using.
            self.count_boot("in a copy of the project, where files that earlier runs left can be taken away");
            return scratch.pool.run_plan(&mut Slot::new(slot.number), &trial, |_| {});
        }
        self.run_plan(slot, trial, adjust)
    }

    fn run_plan(
        &self,
        slot: &mut Slot,
        trial: &Trial,
        adjust: impl Fn(&mut Plan),
    ) -> Result<Transcript, Stop> {
        let watch = match trial.watch {
            Watch::Results if self.options.leftovers && !self.options.in_place => Watching::Leftovers,
            Watch::Results => Watching::Nothing,
            Watch::Everything => Watching::Everything,
            _ => Watching::Changes,
        };
        let mut plan = self.plan_for(trial, watch);
        adjust(&mut plan);
        self.prepare(slot)?;
        let mut transcript = slot.run(self, trial, &plan)?;
        if !self.seen.a_test.load(SeqCst) {
            transcript = self.retry_with_bundler(slot, trial, &plan, transcript)?;
        }
        let outcome = &mut transcript.outcome;
        if plan.ask.is_none() {
            outcome.errors.append(&mut lock(&self.earlier_errors));
        }
        self.seen.a_test.fetch_or(outcome.finished || !outcome.results.is_empty(), SeqCst);
        lock(&self.seen.quirks).retries |= outcome.results.iter().any(|result| !result.retried.is_empty());
        self.seen.leftovers.fetch_or(transcript.spoiled || !transcript.left.is_empty(), SeqCst);
        Ok(transcript)
    }

    pub(super) fn plan_for(&self, trial: &Trial, watch: Watching) -> Plan {
        let mut plan = Plan::of(trial, self.launch().framework, watch);
        let with_source = |handle: &String| Some((handle.clone(), self.tests.sole_source(handle)?));
        plan.sources = plan.tests.iter().filter_map(with_source).collect();
        let forcings = trial.conditions.probing.forcings.iter();
        plan.forcings = forcings.map(|(test, forcing)| (test.handle.clone(), self.force(forcing))).collect();
        if !matches!(trial.order, Order::Imposed(_)) && !self.options.folders.is_empty() {
            (plan.folders, plan.named) = (self.options.folders.clone(), self.options.named.clone());
        }
        // Another worker has not seen the last trial, and may hold what it preloaded for an earlier job.
        plan.preload &= self.slots.len() == 1;
        plan.marks_output = self.on_live.is_some();
        plan.formatters = self.launch().formatters.clone();
        plan
    }

    /// Other workers wait here until it is done.
    pub(super) fn prepare(&self, slot: &Slot) -> Result<(), Stop> {
        let mut is_due = lock(&self.needs_preparing);
        if std::mem::take(&mut *is_due) { slot.prepare_rails(self) } else { Ok(()) }
    }

    /// A Gemfile without a lock file is used only once a library turns out to be missing without it.
    fn retry_with_bundler(
        &self,
        slot: &mut Slot,
        trial: &Trial,
        plan: &Plan,
        failed: Transcript,
    ) -> Result<Transcript, Stop> {
        let Some(plain) = self.turn_to_bundler(&failed.outcome) else { return Ok(failed) };
        let again = slot.run(self, trial, plan)?;
        if again.outcome.finished || !again.outcome.results.is_empty() {
            return Ok(again);
        }
        self.turn_back(plain);
        Ok(failed)
    }

    /// Returns the launch that it had, if Bundler is worth a try after this outcome.
    pub(super) fn turn_to_bundler(&self, failed: &Outcome) -> Option<Arc<Launch>> {
        let plain = self.launch();
        let lacks_library =
            failed.results.is_empty() && failed.errors.iter().any(|it| it.message.contains("LoadError"));
        *lock(&self.launch) = Arc::new(plain.with_bundler().filter(|_| lacks_library)?);
        self.starts.is_cold.store(self.options.cold, SeqCst);
        Some(plain)
    }

    pub(super) fn turn_back(&self, plain: Arc<Launch>) {
        *lock(&self.launch) = plain;
    }

    pub(super) fn for_copy(&self, copy: &Project) -> Result<Pool<'a>> {
        let launch = Launch::new(copy, self.launch().framework, &[], &Toolchain::find(copy)?)?;
        let launch =
            Launch { bundled: self.launch().bundled, needs_utf8: self.launch().needs_utf8, ..launch };
        let mut pool = Pool::new(
            copy,
            launch,
            Options { jobs: 1, cold: true, prepare_rails: false, ..self.options.clone() },
            self.listen,
        );
        pool.tests = self.tests.clone();
        Ok(pool)
    }

    /// What every process of this pool is told as it starts.
    pub(super) fn settings(&self, records_only: bool) -> Settings {
        let (launch, watch) = (self.launch(), self.options.leftovers && !records_only);
        let watched = || self.watched.get_or_init(|| scratch::watched(&self.project.root)).clone();
        let scratch::Watched { folders, far_folders, files } = watch.then(watched).unwrap_or_default();
        let watchdog = !launch.own_command.is_empty();
        Settings {
            framework: launch.framework,
            names_may_vary: self.options.names_may_vary,
            watchdog,
            watch,
            folders,
            far_folders,
            files,
            records_only,
            ..Settings::default()
        }
    }

    pub(super) fn run_folder(&self) -> Result<Arc<RunFolder>> {
        let mut folder = lock(&self.run_folder);
        match folder.as_ref().filter(|folder| folder.exists()) {
            Some(folder) => Ok(folder.clone()),
            None => Ok(folder.insert(Arc::new(RunFolder::create(&self.project)?)).clone()),
        }
    }

    pub(super) fn quirks(&self) -> Quirks {
        Quirks { moving_ids: self.tests.ids_move(), ..*lock(&self.seen.quirks) }
    }

    pub(super) fn has_seen_leftovers(&self) -> bool {
        self.seen.leftovers.load(SeqCst)
    }
}

impl Drop for Pool<'_> {
    fn drop(&mut self) {
        let keeper = self.keeper.take().filter(|_| !self.options.limits.cancel.ends_workers());
        let Some(keeper) = keeper else { return };
        for mut slot in self.slots.iter().map(lock) {
            keeper.set_aside(slot.number, slot.booted.take());
        }
        keeper.hand_back();
    }
}
