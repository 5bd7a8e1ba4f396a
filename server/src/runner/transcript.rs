//! Builds an outcome from the messages of one trial.

use std::time::{Duration, Instant};

use camino::Utf8PathBuf;

use super::exchange::End;
use super::pool::Pool;
use super::wire::{Description, Finished, Message};
use crate::framework::runs_twice;
use crate::model::*;
use crate::project::routine::Routines;
use crate::project::tree;
use crate::text;

/// The tests on one line.
pub struct Focused {
    pub tests: Vec<TestRef>,
    /// One of them is in a class without a name.
    pub unnamed: bool,
}

/// All that a trial told.
#[derive(Default)]
pub struct Transcript {
    pub outcome: Outcome,
    pub listed: Vec<TestRef>,
    pub focused: Vec<Focused>,
    pub seeds: Vec<u32>,
    /// It left rows or files that a new boot might have cleared away.
    pub spoiled: bool,
    /// How many tests the run has.
    pub planned: usize,
    running: Option<(Description, Instant)>,
    twice: bool,
}

impl Transcript {
    pub fn new(trial: &Trial, worker: usize) -> Transcript {
        let outcome = Outcome { seed: trial.seed, worker, files: trial.files.clone(), ..Outcome::default() };
        Transcript { outcome, twice: runs_twice(trial), ..Transcript::default() }
    }

    pub fn hear(&mut self, pool: &Pool, message: Message) -> Result<(), Stop> {
        let files = &self.outcome.files;
        match message {
            Message::Loaded { files } if !files.is_empty() => self.outcome.files = files,
            Message::Planned { count } => self.planned = count,
            Message::Started { test } => self.running = Some((test, Instant::now())),
            Message::Finished(finished) => self.finish_test(pool, finished),
            Message::Unnamed => self.outcome.unnamed_tests = true,
            Message::Hooks { handle, changes } => {
                let test = handle.and_then(|handle| pool.known_test(&handle));
                let changes = self.sift(pool, changes);
                self.outcome.hook_changes.extend(changes.into_iter().map(|change| (test.clone(), change)));
            }
            Message::Error { failure } => self.outcome.errors.push(failure),
            Message::Listed { test } => self.listed.push(pool.test(test, files, false)),
            Message::Focused { tests, unnamed } => {
                let tests = tests.into_iter().map(|test| pool.test(test, files, false)).collect();
                self.focused.push(Focused { tests, unnamed });
            }
            Message::Seeds { seeds } => self.seeds = seeds,
            Message::Done => self.outcome.finished = true,
            other => pool.take_note(other, self.outcome.worker)?,
        }
        Ok(())
    }

    /// Blames an early end on the test that was running, and a failure of the process on no test.
    pub fn close(&mut self, pool: &Pool, end: End, tail: impl FnOnce() -> String) {
        let kind = if end.is_timeout() { FailureKind::Timeout } else { FailureKind::Crash };
        let ended = format!("the test process {}", end.words());
        if let Some((_, started)) = &self.running {
            let failure = Some(Failure { kind, message: ended, ..Failure::default() });
            let seconds = started.elapsed().as_secs_f64();
            let (changes, retried) = Default::default();
            self.outcome.finished = false;
            // What it left is not known.
            self.spoiled |= kind == FailureKind::Crash && pool.has_seen_leftovers();
            return self.finish_test(
                pool,
                Finished { failure, skipped: false, seconds, changes, name: None, retried },
            );
        }
        let outcome = &mut self.outcome;
        let failed = |result: &TestResult| matches!(result.status, Status::Failed(_));
        let explained = !outcome.errors.is_empty()
            || (outcome.finished && !end.is_timeout() && outcome.results.iter().any(failed));
        if !(explained || outcome.finished && end.is_success()) {
            let when = match (outcome.finished, outcome.results.is_empty()) {
                (true, _) => "after its tests",
                (false, true) => "before any test",
                (false, false) => "between two tests",
            };
            let message = format!("{ended} {when}\n{}", tail()).trim_end().to_owned();
            outcome.errors.push(Failure { kind, message, ..Failure::default() });
        }
    }

    fn finish_test(&mut self, pool: &Pool, finished: Finished) {
        let Some((mut description, _)) = self.running.take() else { return };
        let named = finished.name.is_some();
        description.name = finished.name.unwrap_or(description.name);
        let status = match finished.failure {
            Some(failure) => Status::Failed(Box::new(failure)),
            None if finished.skipped => Status::Skipped,
            None => Status::Passed,
        };
        let mut result = TestResult {
            test: pool.test(description, &self.outcome.files, named),
            status,
            retried: finished.retried,
            duration: Duration::try_from_secs_f64(finished.seconds).unwrap_or_default(),
            changes: self.sift(pool, finished.changes),
        };
        // A retry gem for Minitest runs the whole test again.
        let is_retry = |last: &mut TestResult| {
            !self.twice && last.test == result.test && matches!(last.status, Status::Failed(_))
        };
        if let Some(TestResult {
            status: Status::Failed(failure), mut retried, duration, mut changes, ..
        }) = self.outcome.results.pop_if(is_retry)
        {
            retried.push(*failure);
            changes.retain(|earlier| result.changes.iter().all(|later| later.state != earlier.state));
            result.changes.extend(changes);
            (result.retried, result.duration) = (retried, result.duration + duration);
        }
        self.outcome.results.push(result);
    }

    /// Ruby reports every new file and every write. Here they meet the project's ignore rules and its source.
    fn sift(&mut self, pool: &Pool, mut changes: Vec<Change>) -> Vec<Change> {
        let root = &pool.project.root;
        changes.retain(
            |change| !matches!(change.residue(), Some(Residue::File(path)) if tree::is_by_product(&path)),
        );
        for change in &mut changes {
            match change.residue() {
                Some(Residue::File(path)) => change.quiet |= tree::is_ignored(root, &path),
                Some(Residue::Rows(_)) => {}
                None => classify_writes(pool, change),
            }
            self.spoiled |= change.residue().is_some() && !change.reset;
        }
        changes.shrink_to_fit();
        changes
    }
}

fn classify_writes(pool: &Pool, change: &mut Change) {
    use StateKind::*;
    if ![Variable, Constant, Global, ThreadLocal, Thread].contains(&change.kind) {
        return;
    }
    for write in change.writes.iter_mut().filter(|write| !write.loading) {
        let read =
            |file: &Utf8PathBuf| Routines::of(&text::read(&pool.project.root.join(file)).unwrap_or_default());
        let routines =
            pool.routines.entry(write.origin.file.clone()).or_insert_with(|| read(&write.origin.file));
        write.routine = routines.classify(&write.origin, &change.state);
    }
}
