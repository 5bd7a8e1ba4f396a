//! One worker's place: its number, its booted process if it has one, and the trial that it runs.

use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::{Context, anyhow};
use camino::Utf8PathBuf;

use super::boot::Booted;
use super::exchange::{self, End};
use super::partner;
use super::pool::Pool;
use super::process::Process;
use super::relay::Relay;
use super::transcript::Transcript;
use super::trial_log;
use super::wire::{self, Ask, Plan, Settings, Start};
use crate::framework::BootStep;
use crate::model::*;

pub const CANNOT_WRITE: &str = "cannot write the files through which deflake talks to Ruby";

pub struct Slot {
    /// Gives TEST_ENV_NUMBER.
    pub number: usize,
    pub booted: Option<Booted>,
    /// Why there is no boot to use. Follows "booted again".
    pub boot_reason: String,
    /// The worker that runs a test beside this one's, once a trial has needed it.
    pub partner: Option<Box<Slot>>,
}

impl Slot {
    pub fn new(number: usize) -> Slot {
        Slot { number, booted: None, boot_reason: "for the worker's first trial".into(), partner: None }
    }

    pub fn run(&mut self, pool: &Pool, trial: &Trial, plan: &Plan) -> Result<Transcript, Stop> {
        pool.options.limits.check()?;
        self.reset(pool, trial)?;
        if let Some(earlier) = pool.earlier_process(trial) {
            return self.run_on_leftovers(pool, trial, plan, &earlier);
        }
        // It stands for the project's own run. In a fork, hooks such as SimpleCov's would keep quiet at the end.
        if trial.order == Order::Configured {
            return self.run_cold(pool, trial, plan, None);
        }
        if partner::has_partner(trial) {
            return self.run_with_partners(pool, trial, plan);
        }
        self.run_warm(pool, trial, plan)
    }

    /// `reason` follows "booted again". It is None where the user knows that trials start cold.
    pub fn run_cold(
        &mut self,
        pool: &Pool,
        trial: &Trial,
        plan: &Plan,
        reason: Option<&str>,
    ) -> Result<Transcript, Stop> {
        reason.into_iter().for_each(|reason| pool.count_boot(reason));
        let mut process =
            self.start(pool, Start::Cold, &[], Some(plan), |script| worker_command(pool, script))?;
        Ok(self.follow(pool, &mut process, trial, "fresh process")?.0)
    }

    /// `words` makes the command from the path of the script that starts the runtime.
    pub fn start(
        &self,
        pool: &Pool,
        start: Start,
        steps: &[BootStep],
        plan: Option<&Plan>,
        words: impl FnOnce(String) -> (Vec<String>, Vec<(String, String)>),
    ) -> anyhow::Result<Process> {
        let launch = pool.launch();
        let mut env = launch.test_env(self.number);
        let databases = pool.databases_for(start, plan);
        let records_only = plan.is_some_and(Plan::records_only);
        let usual = pool.settings(records_only);
        let settings = Settings { start, env: env.clone(), boot: steps.to_vec(), databases, ..usual };
        let run_folder = pool.run_folder()?;
        let prepare = || -> std::io::Result<Utf8PathBuf> {
            let folder = run_folder.for_process()?;
            wire::send(&settings, &folder.join("settings"))?;
            plan.map(|plan| wire::send(plan, &folder.join("plan"))).transpose()?;
            Ok(folder)
        };
        let folder = prepare().context(CANNOT_WRITE)?;
        let script = folder.join("start.rb");
        let (words, more_env) =
            words(script.strip_prefix(&launch.root).map_or(script.to_string(), |it| format!("./{it}")));
        env.push(("DEFLAKE_OUTPUT".into(), folder.join("events").into()));
        env.extend(more_env);
        let mut process = Process::spawn(&launch, &words, &env, &run_folder, folder)?;
        process.is_unhurried = records_only;
        process.can_be_dismissed =
            matches!(start, Start::Warm) || plan.is_some_and(|plan| matches!(plan.ask, Some(Ask::Wait)));
        Ok(process)
    }

    /// `kind` tells the log what sort of process it is.
    pub fn follow(
        &mut self,
        pool: &Pool,
        process: &mut Process,
        trial: &Trial,
        kind: &str,
    ) -> Result<(Transcript, End), Stop> {
        let mut transcript = Transcript::new(trial, self.number);
        let started = Instant::now();
        let mut limits = pool.options.limits.clone();
        limits.stall = limits.stall.min(trial.conditions.probing.stall.unwrap_or(limits.stall));
        if partner::has_partner(trial) {
            limits.stall += partner::BOOT_ALLOWANCE;
        }
        let mut relay = Relay::of(pool, process, trial).context("cannot read the tests' output")?;
        let _running = pool.made_files.trial_running();
        let end = exchange::listen(process, &limits, |message| {
            transcript.add(pool, message)?;
            relay.iter_mut().try_for_each(|relay| relay.pass_on(&mut transcript, false))?;
            pool.report_pace(self.number, started, transcript.outcome.results.len(), transcript.planned);
            Ok(ControlFlow::Continue(()))
        });
        if let Err(Stop::OutOfTime) = end
            && let Some((test, time)) = transcript.long_running_test(pool)
        {
            pool.tell(Notice::BudgetEndedIn(test, time));
        }
        let end = end?;
        transcript.close(pool, end, || process.tail());
        relay.iter_mut().try_for_each(|relay| relay.pass_on(&mut transcript, true))?;
        transcript.outcome.duration = started.elapsed();
        pool.made_files.note(&pool.project.root, &transcript);
        trial_log::trial(kind, trial, &transcript);
        self.booted.take_if(|_| transcript.spoiled);
        self.booted.iter_mut().for_each(|booted| booted.left.extend(transcript.left.iter().cloned()));
        Ok((transcript, end))
    }

    /// Takes away the files that earlier trials made, and runs the project's own command for what they leave.
    pub fn reset(&mut self, pool: &Pool, trial: &Trial) -> Result<(), Stop> {
        pool.remove_made_files();
        let words = &pool.project.config.reset;
        if words.is_empty() {
            return Ok(());
        }
        self.check_databases(pool, trial)?;
        let process = self.start(pool, Start::Cold, &[], None, |_| (words.clone(), Vec::new()))?;
        self.await_success(
            pool,
            process,
            &format!("`{}`, the `reset` in deflake.toml,", shell_words::join(words)),
        )
    }

    pub fn prepare_rails(&self, pool: &Pool) -> Result<(), Stop> {
        let process = self.start(pool, Start::Prepare, &[], None, |script| worker_command(pool, script))?;
        self.await_success(pool, process, "Rails' task `test:prepare`")
    }

    fn await_success(&self, pool: &Pool, mut process: Process, what: &str) -> Result<(), Stop> {
        let started = Instant::now();
        let limits = exchange::Limits { timeout: None, ..pool.options.limits.clone() };
        let end = exchange::listen(&mut process, &limits, |message| {
            pool.take_note(message, self.number).map(ControlFlow::Continue)
        })?;
        tracing::info!("{what} {}; {:.2}s", end.words(), started.elapsed().as_secs_f64());
        if end.is_success() {
            Ok(())
        } else {
            Err(anyhow!("{what} failed: it {}\n{}", end.words(), process.tail()).into())
        }
    }
}

pub fn worker_command(pool: &Pool, script: String) -> (Vec<String>, Vec<(String, String)>) {
    ([pool.launch().worker_words(), vec![script]].concat(), Vec::new())
}
