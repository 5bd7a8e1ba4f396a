//! Repeat, isolate, search, prove, probe. Asks a [`Runner`] for trials, and knows nothing of Ruby or processes.

mod alone;
mod case;
mod contrast;
mod fresh;
mod hunt;
mod lab;
mod leaks;
mod minimise;
mod moments;
mod polluter;
mod probe;
mod prove;
mod question;
mod search;
mod suspects;
mod tally;
#[cfg(test)]
mod tests;
mod vet;

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::Duration;

use case::Case;
use indexmap::IndexMap;
use lab::Lab;
use leaks::Leaks;
pub use moments::moments;
pub use probe::Probes;
use question::Question;

use crate::model::*;

#[derive(Default)]
pub struct Task {
    /// The ordinary runs.
    pub runs: Vec<Trial>,
    /// The tests to report on. None means all.
    pub focus: Option<Vec<TestRef>>,
    /// These runs repeat one that failed elsewhere, so nothing else is tried for tests that pass.
    pub replay: bool,
    /// The tests that failed there, with their messages.
    pub failed_elsewhere: Vec<(TestRef, String)>,
    /// Sets of tests that share the name of one that failed there. Any one of a set may be meant.
    pub namesakes: Vec<Vec<TestRef>>,
    /// How that place differs from this one.
    pub differences: Vec<String>,
    pub probes: Probes,
    /// The dates and zones that the clock probe tries.
    pub moments: Vec<Moment>,
    pub leaks: bool,
    pub vet: bool,
    /// After this much time in ordinary runs, a failure is investigated rather than counted again.
    pub repeat_limit: Option<Duration>,
    /// Decides the seeds of the experiments.
    pub seed: u64,
}

/// A cancel or a spent budget gives an incomplete investigation, and no error.
pub fn investigate(runner: &dyn Runner, task: &Task, listen: &dyn Fn(Event)) -> Result<Investigation, Stop> {
    let lab = Lab::new(runner, task.seed, listen);
    let mut runs = Vec::new();
    let repeated = cut_short(repeat(&lab, task, &mut runs))?;
    if repeated.is_none() {
        ensure_tests_ran(&lab, task, &runs)?;
    }
    let mut case = Case { lab: &lab, task, runs: &runs, leaks: Leaks::sighted(&runs), culprits: Vec::new() };
    let mut findings = tally::findings(&runs, task);
    let stop = match repeated {
        None => cut_short(explain(&mut case, &mut findings))?,
        stop => stop,
    };
    if let Some(stop) = &stop {
        findings.values_mut().for_each(|finding| mark_incomplete(finding, stop, &lab));
    }
    let (findings, culprit_findings) = tally::with_leaks(findings, &case);
    let (complete, trials) = (stop.is_none(), lab.trials());
    Ok(Investigation { findings, culprit_findings, runs, complete, trials, ..Investigation::default() })
}

/// The finding without a test is for errors outside of tests.
type Findings = IndexMap<Option<TestRef>, Finding>;

fn repeat(lab: &Lab, task: &Task, runs: &mut Vec<Outcome>) -> Result<(), Stop> {
    let focus: Option<HashSet<_>> = task.focus.as_ref().map(|tests| tests.iter().collect());
    let (mut spent, mut numbered) = (Duration::ZERO, Vec::new());
    lab.stage("running", task.runs.len());
    let result = lab.run_each(&task.runs, &mut |position, outcome| {
        let asked = |result: &TestResult| focus.as_ref().is_none_or(|focus| focus.contains(&result.test));
        if outcome.results.iter().any(|result| result.failure().is_some() && asked(result)) {
            lab.count_failing_run();
        }
        spent += outcome.duration / lab.runner.workers() as u32;
        let hopeless = numbered.is_empty() && cannot_ever_load(&outcome);
        numbered.push((position, outcome));
        let overdue = lab.failing_runs() > 0 && task.repeat_limit.is_some_and(|limit| spent > limit);
        if hopeless || overdue { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    numbered.sort_by_key(|(position, _)| *position);
    runs.extend(numbered.into_iter().map(|(_, outcome)| outcome));
    if result.is_ok() && lab.failing_runs() > 0 && runs.len() < task.runs.len() {
        lab.note(format!(
            "stopped after {} of {} runs, to leave time for the search",
            runs.len(),
            task.runs.len()
        ));
    }
    result
}

/// Another seed may get past a hook that fails now and then, but not past these, nor find tests where none are.
fn cannot_ever_load(outcome: &Outcome) -> bool {
    outcome.results.is_empty()
        && !outcome.unnamed_tests
        && outcome.errors.iter().all(Failure::is_fault_of_source)
}

fn ensure_tests_ran(lab: &Lab, task: &Task, runs: &[Outcome]) -> Result<(), Stop> {
    if runs.iter().any(|run| !run.results.is_empty() || run.unnamed_tests) {
        return Ok(());
    }
    let errors = runs.iter().map(|run| &run.errors).find(|errors| !errors.is_empty());
    // Some systems kill a fork of a process that has loaded certain libraries.
    let crashed = errors.into_iter().flatten().any(|error| error.kind == FailureKind::Crash);
    if crashed && lab.runner.was_warm() && !lab.run_command(&task.runs[0])?.results.is_empty() {
        return Err(Stop::WarmDisagrees("the test process".into()));
    }
    Err(Stop::NoTestRan(errors.map(|errors| Failure::describe_all(errors)).unwrap_or_default()))
}

fn explain(case: &mut Case, findings: &mut Findings) -> Result<(), Stop> {
    if case.task.leaks {
        case.leaks.trace(case.lab, case.task.focus.as_deref())?;
    }
    let elsewhere = |test: &TestRef| case.task.failed_elsewhere.iter().any(|(failed, _)| failed == test);
    let mut failing: Vec<_> =
        findings.values().filter(|finding| !finding.complete).map(|it| it.test.clone()).collect();
    failing.sort_by_key(|test| test.as_ref().map_or(2, |test| usize::from(!elsewhere(test))));
    for test in failing {
        let finding = &mut findings[&test];
        match &test {
            Some(test) => case.examine(test, finding, &tally::failing_runs(case.runs, test))?,
            None => explain_outside(case, finding)?,
        }
        finding.complete = true;
    }
    if case.task.vet {
        vet::vet(case, findings)?;
    }
    if case.task.leaks && !case.task.replay {
        hunt::hunt(case, findings)?;
    }
    probe::passing_tests(case, findings)
}

fn explain_outside(case: &Case, finding: &mut Finding) -> Result<(), Stop> {
    let Some(run) = case.runs.iter().find(|run| !run.errors.is_empty()) else { return Ok(()) };
    let trial = case.trial_of(run);
    if case.lab.runner.was_warm() {
        fresh::show(case.lab, &Question::Outside, &trial, &[run.seed], finding.runs)?;
    }
    let summary = "A hook, the loading of a file or the end of the process failed, and no test did.".into();
    finding.cause =
        Some(Cause { summary, command: Some(case.lab.runner.command(&trial)), ..Cause::default() });
    Ok(())
}

fn cut_short(result: Result<(), Stop>) -> Result<Option<Stop>, Stop> {
    match result {
        Ok(()) => Ok(None),
        Err(stop @ (Stop::Cancelled | Stop::OutOfTime)) => Ok(Some(stop)),
        Err(stop) => Err(stop),
    }
}

fn mark_incomplete(finding: &mut Finding, stop: &Stop, lab: &Lab) {
    if finding.complete && ![Verdict::Stable, Verdict::NotRun].contains(&finding.verdict) {
        return;
    }
    if finding.verdict == Verdict::NotRun {
        let summary = "The job ended before a run had come to it.".into();
        finding.cause = Some(Cause { summary, ..Cause::default() });
    }
    finding.complete = false;
    if finding.verdict == Verdict::Stable || finding.cause.is_some() {
        return;
    }
    let reason = if matches!(stop, Stop::Cancelled) { "The job was stopped" } else { "The budget ran out" };
    let suspects = finding.test.as_ref().map_or(Vec::new(), |test| lab.suspects_left(test));
    let summary = match suspects.len() {
        0 => format!("{reason} before the cause was known. Run this test by its line to go on."),
        _ => format!(
            "{reason} during the search. Suspects left, none of them proved: {}.",
            case::names(&suspects)
        ),
    };
    finding.cause = Some(Cause { summary, ..Cause::default() });
}
