//! One failing test, from its failures to its verdict.

use super::leaks::Leaks;
use super::question::{Question, Way};
use super::search::{Found, Search};
use super::{Lab, Task, fresh, tally};
use crate::model::*;

/// Failing runs that are searched before giving up.
const RUNS_SEARCHED: usize = 3;
/// The fewest and most runs alone before a failure is called random.
const RUNS_ALONE: (usize, usize) = (10, 30);

/// What the investigations of all tests share.
pub struct Case<'a> {
    pub lab: &'a Lab<'a>,
    pub task: &'a Task,
    pub runs: &'a [Outcome],
    pub leaks: Leaks,
    /// Convicted so far. One polluter often has several victims.
    pub culprits: Vec<TestRef>,
}

impl Case<'_> {
    /// `failing` are trials of many tests in which this one failed. With none, it failed only in another place.
    pub fn examine(
        &mut self,
        test: &TestRef,
        finding: &mut Finding,
        failing: &[&Outcome],
    ) -> Result<(), Stop> {
        let mut alone = self.run_alone(test, finding, self.runs.len())?;
        if finding.isolated_runs.is_none() {
            return self.cannot_run_alone(test, finding, failing, &alone);
        }
        let mut unproved = false;
        if !fails_in(&alone, test) {
            for run in failing.iter().filter(|run| !timed_out(run, test)).take(RUNS_SEARCHED) {
                let Some(way) = tally::failure_in(run, test).map(Way::of) else { continue };
                let question = Question::FailsAs { test: test.clone(), way, known: Vec::new() };
                match (Search { case: self, question: &question, test, run }).find()? {
                    Found::Set(set) => {
                        self.blame(&question, *set, run, finding)?;
                        finding.verdict = Verdict::OrderDependent;
                        return Ok(());
                    }
                    Found::Alone(outcome) => {
                        record_alone(test, finding, &outcome);
                        alone.push(*outcome);
                        finding.culprits = Some(Culprits { alone: true, ..Culprits::default() });
                        break;
                    }
                    Found::Unproved => unproved = true,
                    Found::NotAgain => {}
                }
            }
        }
        if !fails_in(&alone, test) {
            let due = (3.0 / finding.runs.fraction()).min(1000.0) as usize;
            let due = if failing.is_empty() { RUNS_ALONE.0 } else { due.clamp(RUNS_ALONE.0, RUNS_ALONE.1) };
            alone.extend(self.run_alone(test, finding, due.saturating_sub(alone.len()))?);
        }
        match failing.first() {
            _ if fails_in(&alone, test) => self.explain_alone(test, finding, &alone, failing),
            Some(run) => self.call_random(test, finding, run, unproved),
            None => {
                self.call_not_reproduced(test, finding);
                Ok(())
            }
        }
    }

    pub fn run_alone(
        &self,
        test: &TestRef,
        finding: &mut Finding,
        count: usize,
    ) -> Result<Vec<Outcome>, Stop> {
        self.lab.stage(format!("running {} alone", test.name), count);
        let outcomes = self.lab.run_all(&self.lab.reseeded(&alone(test), count))?;
        outcomes.iter().for_each(|outcome| record_alone(test, finding, outcome));
        Ok(outcomes)
    }

    pub fn watch(&self) -> Watch {
        if self.task.leaks { Watch::Changes } else { Watch::Results }
    }

    /// The trial that repeats an outcome.
    pub fn trial_of(&self, outcome: &Outcome) -> Trial {
        let ordinary = self.runs.iter().any(|run| std::ptr::eq(run, outcome));
        let planned = self.task.runs.iter().find(|trial| ordinary && trial.seed == outcome.seed);
        let tests = || Order::Imposed(outcome.results.iter().map(|result| result.test.clone()).collect());
        let order = planned.map_or_else(tests, |trial| trial.order.clone());
        let files =
            planned.filter(|_| outcome.files.is_empty()).map_or(&outcome.files, |trial| &trial.files).clone();
        Trial { files, order, seed: outcome.seed, ..Trial::default() }
    }

    fn cannot_run_alone(
        &self,
        test: &TestRef,
        finding: &mut Finding,
        failing: &[&Outcome],
        alone: &[Outcome],
    ) -> Result<(), Stop> {
        let Some(run) = failing.first() else {
            self.call_not_reproduced(test, finding);
            return Ok(());
        };
        let error = alone.iter().flat_map(|outcome| &outcome.errors).next();
        let reason =
            error.map_or("it does not start", |error| error.message.lines().last().unwrap_or_default());
        let summary = format!("It cannot run alone ({reason}). Make its file load by itself, and try again.");
        let question = Question::Fails(test.clone());
        let command = fresh::show(self.lab, &question, &self.trial_of(run), &[run.seed], finding.runs)?;
        finding.cause = Some(Cause { summary, command: Some(command), ..Cause::default() });
        Ok(())
    }

    fn call_random(
        &self,
        test: &TestRef,
        finding: &mut Finding,
        run: &Outcome,
        unproved: bool,
    ) -> Result<(), Stop> {
        let (question, trial) = (Question::Fails(test.clone()), self.trial_of(run));
        let hidden = run.unnamed_tests && !unproved && {
            let replays = self.lab.run_all(&[trial.clone(), trial.clone(), trial.clone()])?;
            replays.iter().all(|replay| tally::failure_in(replay, test).is_some())
        };
        // Its replays passed, so a few fresh processes that pass too would contradict nothing.
        let once = Rate { total: RUNS_ALONE.1, failures: 1, skipped: 0 };
        let rate = if finding.runs.failures > 1 { finding.runs } else { once };
        let command = Some(fresh::show(self.lab, &question, &trial, &[run.seed], rate)?);
        let summary = if hidden {
            "It fails again with this seed, but not without the tests of a class that has no name, and deflake \
             could not look among those. Give the class a name."
        } else if timed_out(run, test) {
            "The process timed out in this test, but never with the test alone. Raise --timeout if the whole run is \
             simply slow."
        } else if unproved {
            "It failed again in the same order, but no set of earlier tests breaks it once the seed changes. It \
             may share a stream of random numbers with them: try --probe seed."
        } else {
            "It passed alone, and in the same order with the same seed. Try --probe clock,seed,load, or more runs."
        };
        finding.verdict = if hidden { Verdict::OrderDependent } else { Verdict::Random };
        finding.culprits = Some(Culprits { command: command.clone(), hidden, ..Culprits::default() });
        finding.cause = Some(Cause { summary: summary.into(), command, ..Cause::default() });
        Ok(())
    }

    fn call_not_reproduced(&self, test: &TestRef, finding: &mut Finding) {
        let reported = self
            .task
            .failed_elsewhere
            .iter()
            .filter(|(failed, message)| failed == test && !message.is_empty());
        finding.errors.extend(
            reported.map(|(_, message)| ErrorGroup { message: message.clone(), ..Default::default() }),
        );
        let here = if finding.runs.total == 0 { "did not run here" } else { "passed here in the same order" };
        let summary = format!(
            "It failed in the report, but {here}. What differs: {}. Try --probe clock,seed,load, or more runs.",
            self.task.differences.join("; ")
        );
        let command = self.task.runs.first().map(|trial| self.lab.runner.command(trial));
        finding.verdict = Verdict::Random;
        finding.cause = Some(Cause { kind: CauseKind::NotReproduced, summary, command, ..Cause::default() });
    }
}

pub fn alone(test: &TestRef) -> Trial {
    Trial::of(vec![test.clone()], 0)
}

pub fn fails_in(outcomes: &[Outcome], test: &TestRef) -> bool {
    outcomes.iter().any(|outcome| tally::failure_in(outcome, test).is_some())
}

/// Fewer tests before it would not reach the limit, so a search would blame them all.
pub fn timed_out(outcome: &Outcome, test: &TestRef) -> bool {
    tally::failure_in(outcome, test).is_some_and(|failure| failure.kind == FailureKind::Timeout)
}

/// An error is listed only if the ordinary runs did not have it.
pub fn record_alone(test: &TestRef, finding: &mut Finding, outcome: &Outcome) {
    let Some(result) = outcome.result_of(test) else { return };
    tally::count(finding.isolated_runs.get_or_insert_default(), result);
    if let Some(failure) = result.failure()
        && !finding.errors.iter().any(|known| tally::same_words(&known.message, &failure.message))
    {
        tally::add_error(finding, failure, outcome.seed);
    }
}

/// For a sentence.
pub fn names(tests: &[TestRef]) -> String {
    const SHOWN: usize = 8;
    let mut names: Vec<_> =
        tests.iter().take(SHOWN).map(|test| format!("{} ({})", test.name, test.place)).collect();
    names.extend((tests.len() > SHOWN).then(|| format!("{} more", tests.len() - SHOWN)));
    names.join(" and ")
}
