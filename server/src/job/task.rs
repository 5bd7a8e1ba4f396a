//! From what the user asked for to what the engine is to do.

use std::collections::{HashMap, HashSet};

use camino::Utf8PathBuf;

use super::{Job, LeakPolicy, Suite};
use crate::engine::Task;
use crate::history::{History, Origin};
use crate::model::*;
use crate::project::Project;
use crate::runner::Options;

/// Set to a number, this makes deflake choose the same seeds every time.
const SEEDS_VARIABLE: &str = "DEFLAKE_SEEDS";

/// Where the seeds of runs come from.
pub fn chance() -> fastrand::Rng {
    let fixed = std::env::var(SEEDS_VARIABLE).ok().and_then(|seed| seed.parse().ok());
    fixed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed)
}

impl Job<'_> {
    pub(super) fn tune(&self, options: &mut Options) {
        let request = self.request;
        options.limits.deadline = request.budget.and_then(|budget| self.started.checked_add(budget));
        options.leftovers = request.leaks != LeakPolicy::Off;
        let paths = options
            .folders
            .iter()
            .chain(&options.named)
            .map(|path| if path == "" { "." } else { path.as_str() });
        let order = self.replay.map(|replay| self.project.relative(&replay.path));
        let what: Vec<_> = order.as_ref().map_or(paths.collect(), |order| vec!["--order", order.as_str()]);
        options.own_command = format!("deflake run {}", crate::text::command(what));
    }

    /// None if nothing in this suite was asked about.
    pub(super) fn task(&self, suite: &Suite) -> Result<Option<Task>, Stop> {
        let request = self.request;
        let mut chance = chance();
        let leaks = request.leaks != LeakPolicy::Off;
        let watch = if leaks { Watch::Changes } else { Watch::Results };
        let mut run = Trial { files: suite.files.clone(), watch, ..Trial::default() };
        let mut task = Task {
            focus: self.focus(suite).map_err(Stop::from_error)?,
            replay: request.seed.is_some() || self.replay.is_some(),
            probes: request.probes.clone(),
            leaks,
            new_tests: request.new_tests,
            repeat_limit: request.budget.map(|budget| budget / 2),
            seed: chance.u64(..),
            ..Task::default()
        };
        if task.focus.as_ref().is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        if let Some([only]) = task.focus.as_deref()
            && (request.suspects_the_test || request.targets.iter().any(|it| it.line.is_some()))
        {
            task.named = Some(only.clone());
        }
        if ![Probes::None, Probes::Later].contains(&request.probes) {
            // A history that cannot be read is reported when the runs are saved.
            task.failed_before = failed_before(self.project, &suite.files).unwrap_or_default();
        }
        for finding in request.earlier.iter().flat_map(|earlier| &earlier.findings) {
            let told = |error: &ErrorGroup| {
                format!(
                    "{}\n{}",
                    error.message,
                    error.place.as_ref().map(Place::to_string).unwrap_or_default()
                )
            };
            if let Some(test) = finding.test.as_ref().filter(|_| !finding.errors.is_empty()) {
                task.failed_before
                    .entry(test.key.clone())
                    .or_default()
                    .extend(finding.errors.iter().map(told));
            }
        }
        for (key, message) in &request.failures {
            let failed = task.focus.iter().flatten().filter(|test| test.key == *key);
            task.failed_elsewhere.extend(failed.map(|test| (test.clone(), message.clone())));
        }
        if let Some(replay) = self.replay {
            let seeded = request.seed.is_some();
            replay
                .arrange(self.project, suite, seeded, &mut run, &mut task, self.caller)
                .map_err(Stop::from_error)?;
            replay.find_overlaps(self.project, self.workers, suite, &mut task).map_err(Stop::from_error)?;
        }
        let given = request.seed.or(self.replay.and_then(|replay| replay.seed));
        let count = request.runs.unwrap_or(if task.replay { 1 } else { self.project.config.runs.get() });
        let seeds = std::iter::repeat_with(|| given.unwrap_or_else(|| chance.u32(SEEDS))).take(count);
        let own =
            seeds.enumerate().filter(|(position, _)| request.shard.is_none_or(|shard| shard.owns(*position)));
        task.runs = own.map(|(_, seed)| Trial { seed, ..run.clone() }).collect();
        Ok((!task.runs.is_empty() && !run.files.is_empty()).then_some(task))
    }

    /// None for every test.
    fn focus(&self, suite: &Suite) -> anyhow::Result<Option<Vec<TestRef>>> {
        let request = self.request;
        if let Some(earlier) = &request.earlier {
            let tests = earlier.findings.iter().filter_map(|finding| finding.test.clone());
            return Ok(Some(tests.filter(|test| test.framework == suite.framework).collect()));
        }
        let has_lines = request.targets.iter().any(|target| target.line.is_some());
        if !has_lines && request.only_keys.is_empty() && request.only_files.is_empty() {
            return Ok(None);
        }
        let mut tests = if has_lines { suite.focus()? } else { suite.list()? };
        tests.retain(|test| request.only_keys.is_empty() || request.only_keys.contains(&test.key));
        tests.retain(|test| request.only_files.is_empty() || request.only_files.contains(&test.load_file));
        Ok(Some(tests))
    }
}

/// By their keys, the tests of these files that have failed on this very code, with their messages.
fn failed_before(project: &Project, files: &[Utf8PathBuf]) -> anyhow::Result<HashMap<String, Vec<String>>> {
    let (history, files) = (History::read(project)?, files.iter().collect::<HashSet<_>>());
    let code = std::cell::LazyCell::new(|| Origin::here(project).code);
    let mut failed = HashMap::new();
    for test in history.tests_that_failed()?.into_iter().filter(|test| files.contains(&test.file)) {
        let failures = history.attempts(&test)?.into_iter().filter(|it| it.failed() && it.run.code == *code);
        let messages: HashSet<_> = failures.map(|attempt| attempt.message).collect();
        failed.extend((!messages.is_empty()).then(|| (test.key, messages.into_iter().collect())));
    }
    Ok(failed)
}
