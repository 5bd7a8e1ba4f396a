//! A build whose tests deflake runs itself.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use camino::Utf8PathBuf;

use super::build::FailedOrder;
use super::{Build, Jobs, Rerun, Session, workers};
use crate::history::{self, Origin};
use crate::job::{Shard, Suite};
use crate::model::{Identity, Order, Outcome, TestRef, Trial};
use crate::project::Target;
use crate::runner::Workers;
use crate::text;

impl Session<'_> {
    pub fn run(mut self, targets: &[Target], shard: Option<Shard>, seed: Option<u32>, jobs: Jobs) -> Build {
        let seed = seed.unwrap_or_else(|| self.new_seed());
        self.origin = self.origin.named_run();
        self.build.seed = Some(seed);
        let result = self.run_suites(targets, shard, seed, jobs);
        self.finish(result)
    }

    fn run_suites(&mut self, targets: &[Target], shard: Option<Shard>, seed: u32, jobs: Jobs) -> Result<()> {
        let suites = self.open(targets)?;
        let mut positions = 0..;
        let mut first_runs = Vec::new();
        for suite in &suites {
            let owned = suite
                .files
                .iter()
                .zip(&mut positions)
                .filter(|(_, position)| shard.is_none_or(|shard| shard.owns(*position)));
            let files: Vec<_> = owned.map(|(file, _)| file.clone()).collect();
            if !files.is_empty() {
                let trial =
                    Trial { order: selection(suite, targets, &files)?, files, seed, ..Trial::default() };
                first_runs.push((suite, self.run_all(suite, &trial, jobs)?, trial.files));
            }
        }
        if self.build.tests.is_empty() && self.build.errors.is_empty() {
            // Another shard may have all the tests. If none has any, each must say so.
            let mut others = suites.iter().filter(|_| shard.is_some()).map(Suite::list);
            ensure!(others.any(|tests| tests.is_ok_and(|tests| !tests.is_empty())), "no test ran");
            self.note("this shard has no tests: there are more shards than files with tests".into());
        }
        if self.is_worth_rerunning() {
            for (suite, failed, files) in first_runs {
                self.rerun(suite, &files, failed)?;
            }
        }
        Ok(())
    }

    /// Gives every test its first attempt, in a new process after each crash. Returns those that failed.
    fn run_all(&mut self, suite: &Suite, first: &Trial, jobs: Jobs) -> Result<Vec<Rerun>> {
        let (mut failed, mut seen) = (Vec::new(), HashSet::new());
        let mut trial = first.clone();
        loop {
            let (outcomes, is_whole) = self.run_once(suite, &trial, jobs)?;
            outcomes.iter().for_each(|outcome| self.take_in(outcome, &mut failed));
            let results = || outcomes.iter().flat_map(|outcome| &outcome.results);
            let has_errors = outcomes.iter().any(|outcome| !outcome.errors.is_empty());
            if is_whole || has_errors && results().next().is_none() {
                return Ok(failed);
            }
            // Such tests cannot be listed, so nothing shows whether they all ran.
            ensure!(!outcomes.iter().any(|outcome| outcome.unnamed_tests), "the test process ended early");
            let known = seen.len();
            seen.extend(results().map(|result| result.test.clone()));
            let mut left = match trial.order {
                Order::Imposed(tests) => tests,
                _ => tests_of(suite, &trial.files)?,
            };
            left.retain(|test| !seen.contains(test));
            if left.is_empty() {
                return Ok(failed);
            }
            if seen.len() == known {
                bail!("the test process ended early, and {} never ran", text::count(left.len(), "test"));
            }
            self.note(format!(
                "the test process ended early: a new one runs the {} left",
                text::count(left.len(), "test")
            ));
            trial.order = Order::Imposed(left);
        }
    }

    /// The outcome of each process, and whether they ran every test of the trial between them.
    fn run_once(&mut self, suite: &Suite, trial: &Trial, jobs: Jobs) -> Result<(Vec<Outcome>, bool)> {
        let (stage, workers) =
            (format!("running {}", suite.framework), jobs.workers(self.project, suite.framework));
        if workers == Workers::Exactly(1) || trial.files.len() == 1 || trial.order != Order::Configured {
            let outcome = self.process(suite, trial, stage)?;
            let is_whole = outcome.finished;
            return Ok((vec![outcome], is_whole));
        }
        self.announce(stage);
        let run = suite.run_shared(trial, &|| workers::slowest_first(self.project, &trial.files), workers)?;
        self.record(|recorder, origin| {
            run.outcomes.iter().try_for_each(|outcome| {
                let worker = origin.worker.as_ref().map(|machine| format!("{machine}.{}", outcome.worker));
                history::record_outcome(recorder, &Origin { worker, ..origin.clone() }, outcome)
            })
        });
        run.outcomes.iter().for_each(|outcome| self.add_errors(outcome));
        Ok((run.outcomes, run.is_whole))
    }

    fn take_in(&mut self, outcome: &Outcome, failed: &mut Vec<Rerun>) {
        let any_failed = outcome.results.iter().any(|result| result.failure().is_some());
        let order = any_failed.then(|| self.save_order(outcome).ok()).flatten();
        for result in &outcome.results {
            let test = &result.test;
            let index = self.build.add(Identity::of(test), Some(test.id.clone()), Vec::new());
            self.build.tests[index].add(outcome, result);
            if result.failure().is_some() {
                let command = |order: &Utf8PathBuf| {
                    self.investigation_command(&Identity::of(test), order, Some(outcome.seed))
                };
                self.build.tests[index].investigate = order.as_ref().map(command);
                self.build.tests[index].order = order.clone().map(|file| FailedOrder {
                    file,
                    seed: Some(outcome.seed),
                    is_report: false,
                });
                failed.push(Rerun { index, test: test.clone() });
            }
        }
    }

    /// The ids of a process in the order that they ran, as `--order` reads them.
    fn save_order(&self, outcome: &Outcome) -> Result<Utf8PathBuf> {
        use sha2::{Digest, Sha256};
        let ids: String = outcome.results.iter().map(|result| format!("{}\n", result.test.id)).collect();
        let folder = self.project.data_dir()?.join("orders");
        std::fs::create_dir_all(&folder)?;
        let path = folder.join(format!("{}.txt", text::short_hex(&Sha256::digest(&ids))));
        std::fs::write(&path, ids)?;
        Ok(path)
    }
}

/// Every test of the files, except that a file which is named only with lines runs only those tests.
fn selection(suite: &Suite, targets: &[Target], files: &[Utf8PathBuf]) -> Result<Order> {
    let is_whole = |file: &Utf8PathBuf| {
        targets.is_empty()
            || targets.iter().any(|target| target.line.is_none() && file.starts_with(&target.path))
    };
    if files.iter().all(is_whole) {
        return Ok(Order::Configured);
    }
    let focus = suite.focus()?;
    let mut tests = tests_of(suite, files)?;
    tests.retain(|test| is_whole(&test.load_file) || focus.contains(test));
    Ok(Order::Imposed(tests))
}

fn tests_of(suite: &Suite, files: &[Utf8PathBuf]) -> Result<Vec<TestRef>> {
    let others: HashSet<_> = suite.files.iter().filter(|file| !files.contains(file)).collect();
    Ok(suite.list()?.into_iter().filter(|test| !others.contains(&test.load_file)).collect())
}
