//! The test files of one framework, with the workers that run them.

use anyhow::{Result, bail, ensure};
use camino::Utf8PathBuf;

use super::{Caller, Settings, WarmWorkers};
use crate::framework::{self, Launch, rails};
use crate::model::*;
use crate::project::config::Warm;
use crate::project::ruby::Toolchain;
use crate::project::{Project, Target};
use crate::runner::{Limits, Live, Options, Pool, QueueOrder, SharedRun, Transcript, WarmStart, Workers};

/// The share of the targets that one framework runs.
#[derive(Clone)]
pub(super) struct Part {
    pub framework: Framework,
    pub files: Vec<Utf8PathBuf>,
    pub targets: Vec<Target>,
}

impl Part {
    pub fn all(project: &Project, targets: &[Target]) -> Result<Vec<Part>> {
        let by_framework = framework::test_files(project, targets)?;
        let usual =
            crate::project::layout::TEST_FOLDERS.map(|folder| Target { path: folder.into(), line: None });
        let targets = if targets.is_empty() { &usual[..] } else { targets };
        let part = |(framework, files): (_, Vec<Utf8PathBuf>)| {
            let own = targets.iter().filter(|target| files.iter().any(|file| file.starts_with(&target.path)));
            Part { framework, targets: own.cloned().collect(), files }
        };
        Ok(by_framework.into_iter().map(part).collect())
    }

    pub fn words(&self) -> String {
        let paths =
            self.targets.iter().map(|target| if target.path == "" { "." } else { target.path.as_str() });
        paths.collect::<Vec<_>>().join(", ")
    }
}

/// Ready for plain runs, with no investigation.
pub struct Suite<'a> {
    pub framework: Framework,
    /// From the project's root, in the order of their loading.
    pub files: Vec<Utf8PathBuf>,
    pub(super) lines: Vec<Place>,
    pub(super) pool: Pool<'a>,
}

impl<'a> Suite<'a> {
    /// One suite for each framework among the targets. With no targets, `test/` and `spec/`.
    pub fn open(
        project: &Project,
        targets: &[Target],
        settings: &Settings,
        caller: Caller<'a>,
    ) -> Result<Vec<Self>> {
        Part::all(project, targets)?
            .iter()
            .map(|part| Suite::of(project, part, settings, caller, |options| options.names_may_vary = false))
            .collect()
    }

    pub(super) fn of(
        project: &Project,
        part: &Part,
        settings: &Settings,
        caller: Caller<'a>,
        tune: impl FnOnce(&mut Options),
    ) -> Result<Self> {
        let toolchain = Toolchain::find(project)?;
        toolchain.note.iter().for_each(|note| (caller.listen)(Event::Note(note.clone())));
        let launch = Launch::new(project, part.framework, &part.files, &toolchain)?;
        for (variable, inherited) in
            launch.overrides.iter().filter_map(|it| Some((it.variable, it.inherited.as_ref()?)))
        {
            (caller.listen)(Event::Note(framework::note_on_override(variable, inherited)));
        }
        let paths = part.targets.iter().map(|target| target.path.clone());
        let (folders, named) = paths.partition(|path| project.root.join(path).is_dir());
        let limits = Limits {
            timeout: settings.timeout,
            stall: project.config.stall,
            deadline: None,
            cancel: caller.cancel.clone(),
        };
        let jobs = settings.jobs.unwrap_or(project.config.jobs.get());
        let mut options = Options {
            jobs,
            cold: settings.cold || project.config.warm == Warm::Never,
            names_may_vary: true,
            prepare_rails: part.framework == Framework::Minitest
                && rails::is_whole_suite(project, &part.targets),
            leftovers: true,
            in_place: settings.in_place,
            limits,
            folders,
            named,
            ..Options::default()
        };
        tune(&mut options);
        let lines = part
            .targets
            .iter()
            .filter_map(|target| Some(Place { line: target.line?, file: target.path.clone() }));
        Ok(Suite {
            framework: part.framework,
            files: part.files.clone(),
            lines: lines.collect(),
            pool: Pool::new(project, launch, options, caller.listen),
        })
    }

    /// Takes over the workers that no edit has made stale, and hands its own back when it is dropped.
    pub fn share_workers(&mut self, warm: &'a WarmWorkers) {
        self.pool.share_with(warm);
    }

    /// Loads the files and lists the tests that a run would have, running none. A load error is an error.
    pub fn list(&self) -> Result<Vec<TestRef>> {
        Ok(self.load(&self.files, &[])?.listed)
    }

    /// The tests on the targets' lines, by the framework's own focus logic. A line without one is an error.
    pub fn focus(&self) -> Result<Vec<TestRef>> {
        if self.lines.is_empty() {
            return Ok(Vec::new());
        }
        let own: Vec<_> =
            self.files.iter().filter(|file| self.lines.iter().any(|at| at.file == **file)).cloned().collect();
        // A file may load only beside the others.
        let loaded = self.load(&own, &self.lines).or_else(|error| match error.downcast_ref::<Stop>() {
            None if own.len() < self.files.len() => self.load(&self.files, &self.lines),
            _ => Err(error),
        })?;
        let mut tests = indexmap::IndexSet::new();
        for (position, line) in self.lines.iter().enumerate() {
            match loaded.focused.get(position) {
                Some(focused) if !focused.tests.is_empty() => tests.extend(focused.tests.iter().cloned()),
                Some(focused) if focused.unnamed => {
                    bail!(
                        "the test at {line} is in a class without a name, and cannot run alone. Give the class a name"
                    )
                }
                _ => bail!("no test at {line}. Choose a line inside a test, or run the whole file"),
            }
        }
        Ok(tests.into_iter().collect())
    }

    /// An error means that Ruby could not start, or a cancel. Load errors are in the outcome.
    pub fn run(&self, trial: &Trial) -> Result<Outcome> {
        Ok(self.pool.run(trial)?)
    }

    /// Like [`Suite::run`], with several workers that take the trial's files from one queue.
    pub fn run_shared(&self, trial: &Trial, order: QueueOrder, workers: Workers) -> Result<SharedRun> {
        Ok(self.pool.run_shared(trial, order, workers)?)
    }

    /// From now on, outcomes also have the output of their failed tests.
    pub fn watch(&mut self, tell: &'a (dyn Fn(Live) + Sync)) {
        self.pool.on_live = Some(tell);
    }

    /// The test, and those that nothing but their position tells from it.
    pub fn look_alikes(&self, test: &TestRef) -> Vec<TestRef> {
        self.pool.look_alikes(test)
    }

    /// The command that runs the suite without deflake, or its first file if all are too many to paste; and the one
    /// with which deflake starts Ruby.
    pub fn commands(&self) -> (String, String) {
        let of = |files: &[Utf8PathBuf]| {
            self.pool.plain_command(&Trial { files: files.to_vec(), seed: 1, ..Trial::default() })
        };
        (
            of(&self.files).or_else(|| of(&self.files[..1])).unwrap_or_default(),
            crate::text::command(self.pool.launch().worker_words()),
        )
    }

    /// Boots the helper.
    pub fn boot(&self) -> Result<WarmStart> {
        Ok(self.pool.try_boot(&self.files)?)
    }

    pub(super) fn could_not_run(&self, errors: &[Failure]) -> anyhow::Error {
        let (launch, words) = (self.pool.launch(), Failure::describe_all(errors));
        let advice = if words.contains("Bundler::") || (launch.bundled && words.contains("bundle install")) {
            "Run `bundle install`. To do without Bundler, set `command = [\"ruby\"]` in deflake.toml."
        } else if words.contains("LoadError") {
            "Install what is missing, or set `command` in deflake.toml to how this project starts Ruby."
        } else {
            "Make that command work first. `deflake env` shows what deflake runs."
        };
        let tried = format!("in {}: {}", launch.root, self.commands().0);
        CouldNotRun { errors: errors.to_vec(), tried, advice }.into()
    }

    /// A load that fails only now and then gets further tries.
    fn load(&self, files: &[Utf8PathBuf], lines: &[Place]) -> Result<Transcript> {
        const TRIES: usize = 3;
        let mut earlier = Vec::new();
        for tries_left in (0..TRIES).rev() {
            let transcript = self.pool.list(files, lines)?;
            let errors = &transcript.outcome.errors;
            if errors.is_empty() {
                self.pool.keep_errors(earlier);
                return Ok(transcript);
            }
            let is_final = |error: &Failure| error.is_fault_of_source() || error.kind == FailureKind::Timeout;
            ensure!(tries_left > 0 && !errors.iter().any(is_final), self.could_not_run(errors));
            earlier = transcript.outcome.errors;
        }
        unreachable!("the last try returns")
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the tests could not run:\n{}\n\ntried, {tried}\n{advice}", Failure::describe_all(.errors))]
pub struct CouldNotRun {
    pub errors: Vec<Failure>,
    tried: String,
    advice: &'static str,
}

impl CouldNotRun {
    pub fn within(error: &anyhow::Error) -> Option<&CouldNotRun> {
        match error.downcast_ref() {
            Some(Stop::Trouble(inner)) => CouldNotRun::within(inner),
            _ => error.downcast_ref(),
        }
    }
}
