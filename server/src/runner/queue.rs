//! One run that several workers make together. They take its files from a queue: `ruby/deflake/ci/queue.rb`.

use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};

use super::pool::Pool;
use super::slot::{CANNOT_WRITE, Slot};
use super::wire::{self, DatabaseUse, Databases, Plan, Queue, Watching};
use crate::model::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Workers {
    Exactly(usize),
    /// As many as the helper asks of Rails' `parallelize`, or one.
    AsProjectAsks,
}

/// What the workers of one run have done.
pub struct SharedRun {
    /// One for each process.
    pub outcomes: Vec<Outcome>,
    /// Every file was taken, and every process came to its end.
    pub is_whole: bool,
}

struct Team<'p, 'a> {
    pool: &'p Pool<'a>,
    trial: &'p Trial,
    order: QueueOrder<'p>,
    /// Holds a file for each position of the queue that is taken.
    folder: Utf8PathBuf,
}

/// Gives the files in the order in which they are to be taken. It is asked while the workers boot.
pub type QueueOrder<'a> = &'a (dyn Fn() -> Vec<Utf8PathBuf> + Sync);

type Outcomes = Result<Vec<Outcome>, Stop>;

impl Pool<'_> {
    /// Each worker loads all files of the trial.
    pub fn run_shared(&self, trial: &Trial, order: QueueOrder, workers: Workers) -> Result<SharedRun, Stop> {
        let folder = self.run_folder()?.for_process().context(CANNOT_WRITE)?;
        let team = Team { pool: self, trial, order, folder };
        self.prepare(&team.slot(0))?;
        let outcomes = team.run(workers)?;
        let has_run_a_test = outcomes.iter().any(|outcome| !outcome.results.is_empty());
        if !has_run_a_test && let Some(plain) = self.turn_to_bundler(&outcomes[0]) {
            let again = self.run_shared(trial, order, workers)?;
            if again.outcomes.iter().any(|outcome| outcome.finished || !outcome.results.is_empty()) {
                return Ok(again);
            }
            self.turn_back(plain);
        }
        let is_whole = team.is_drained() && outcomes.iter().all(|outcome| outcome.finished);
        Ok(SharedRun { outcomes, is_whole })
    }
}

impl Team<'_, '_> {
    fn run(&self, workers: Workers) -> Outcomes {
        let known = if let Workers::Exactly(count) = workers { count.min(self.trial.files.len()) } else { 1 };
        // A `reset` command must not meet a database that another worker is copying.
        (0..known).try_for_each(|index| self.slot(index).reset(self.pool, self.trial))?;
        thread::scope(|scope| {
            let first = scope.spawn(|| self.work(0));
            let count = if workers == Workers::AsProjectAsks { self.await_count(&first) } else { known };
            let work = move |index| {
                if index >= known {
                    self.slot(index).reset(self.pool, self.trial)?;
                }
                self.work(index)
            };
            let others: Vec<_> = (1..count).map(|index| scope.spawn(move || work(index))).collect();
            let queued = wire::send(&(self.order)(), &self.folder.join("order")).context(CANNOT_WRITE);
            let others: Vec<_> = others.into_iter().map(join).collect();
            let told = std::fs::write(self.folder.join("others_ended"), "").context(CANNOT_WRITE);
            let all: Result<Vec<_>, _> = std::iter::once(join(first)).chain(others).collect();
            queued.and(told)?;
            Ok(all?.concat())
        })
    }

    /// The first worker tells it as it loads the helper.
    fn await_count(&self, first: &ScopedJoinHandle<Outcomes>) -> usize {
        loop {
            match self.pool.workers_asked_for.load(SeqCst) {
                0 if first.is_finished() => return 1,
                0 => thread::sleep(Duration::from_millis(5)),
                count => return count.min(self.trial.files.len()),
            }
        }
    }

    /// A process that dies is replaced while files are left, if it got anywhere.
    fn work(&self, index: usize) -> Outcomes {
        let mut outcomes: Vec<Outcome> = Vec::new();
        let is_worth_replacing =
            |last: &Outcome| !last.finished && !last.results.is_empty() && !self.is_drained();
        while outcomes.last().is_none_or(is_worth_replacing) {
            let folder = self.folder.strip_prefix(&self.pool.project.root).unwrap_or(&self.folder).to_owned();
            let has_copies = self.pool.project.config.copy_databases;
            let plan = Plan {
                queue: Some(Queue { folder, index, is_late: !outcomes.is_empty() }),
                databases: has_copies.then_some(Databases { r#use: DatabaseUse::Copies, folder: None }),
                ..self.pool.plan_for(self.trial, Watching::Nothing)
            };
            outcomes.push(self.slot(index).run_cold(self.pool, self.trial, &plan, None)?.outcome);
        }
        Ok(outcomes)
    }

    fn slot(&self, index: usize) -> Slot {
        Slot::new(self.pool.project.config.first_worker.get() + index)
    }

    /// The position after the last file stands for the tests of no file.
    fn is_drained(&self) -> bool {
        Utf8Path::exists(&self.folder.join(self.trial.files.len().to_string()))
    }
}

fn join(worker: ScopedJoinHandle<Outcomes>) -> Outcomes {
    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
