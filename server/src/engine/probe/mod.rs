//! Makes a rare failure happen on demand. One trial lists what the probes could vary in each test, each further one
//! forces a variant on all tests together, and a test that then fails is followed up to its site.

mod follow_up;
mod later;
mod never_passing;
mod partners;
mod rounds;
mod seen;
mod slide;

use std::borrow::Cow;
use std::time::Duration;

use follow_up::FollowUp;
use indexmap::IndexMap;
pub use later::probe_later;
pub use never_passing::failing_test;
use rounds::Candidate;

use super::investigator::Investigator;
use super::question::{Answer, Question, Signature};
use super::{Findings, tally};
use crate::model::*;

/// With ten times the listing's duration, how long a forced trial may be silent.
const LEAST_STALL: Duration = Duration::from_secs(30);

/// One test that is being probed.
struct Subject {
    test: TestRef,
    probes: Vec<Probe>,
    is_suspect: bool,
    /// How often it fails alone, unforced.
    natural: Rate,
    candidates: Vec<Candidate>,
    /// Its failures that a probe has explained, or that need no forcing.
    settled: Vec<Signature>,
    /// The probe in hand has done with it.
    is_done: bool,
}

type Subjects = IndexMap<TestRef, Subject>;

/// Probes the tests that pass at least sometimes, and have no cause yet.
pub fn open_tests(investigator: &Investigator, findings: &mut Findings) -> Result<(), Stop> {
    let mut subjects = subjects(investigator, findings);
    if subjects.is_empty() {
        return Ok(());
    }
    let stall = list(investigator, &mut subjects)?;
    for &probe in Probe::all() {
        force(investigator, probe, stall, &mut subjects, findings)?;
    }
    Ok(())
}

/// In the order of a run.
fn subjects(investigator: &Investigator, findings: &Findings) -> Subjects {
    let task = investigator.task;
    let ran = investigator.runs.iter().max_by_key(|run| run.results.len());
    let subject = |test: &TestRef| {
        let finding = findings.get(&Some(test.clone())).filter(|finding| is_open(finding))?;
        let has_failed = finding.verdict != Verdict::Stable || task.failed_before.contains_key(&test.key);
        let is_suspect = has_failed || task.named.as_ref() == Some(test);
        let probes = match &task.probes {
            Probes::None | Probes::Later => return None,
            _ if has_failed => Probe::all(),
            Probes::Asked(probes) | Probes::Unasked(probes) => probes,
            Probes::OnSuspects if is_suspect => Probe::all(),
            Probes::OnSuspects => return None,
        };
        let (probes, natural) = (probes.to_vec(), finding.isolated_runs.unwrap_or_default());
        let (candidates, settled) = Default::default();
        Some(Subject { test: test.clone(), probes, is_suspect, natural, candidates, settled, is_done: false })
    };
    let tests = ran.into_iter().flat_map(|run| &run.results).map(|result| &result.test);
    tests.filter_map(|test| Some((test.clone(), subject(test)?))).collect()
}

fn is_open(finding: &Finding) -> bool {
    use Unexplained::*;
    match finding.cause.as_ref().map(|cause| &cause.reason) {
        None => finding.verdict == Verdict::Stable && finding.runs.total > 0,
        Some(Reason::NotReproduced { .. }) => true,
        Some(Reason::Unknown(what)) => {
            matches!(what, OnlyWithItsSeed | PassesWhenRepeated | SometimesFailsAlone)
        }
        // The seed of the run decides, and a probe may yet find the line.
        Some(Reason::Forced(forced)) => forced.forcing.probe == Probe::Seed && forced.site.is_none(),
        Some(_) => false,
    }
}

/// Gives each subject its candidates. Returns the stall limit for forced trials.
fn list(investigator: &Investigator, subjects: &mut Subjects) -> Result<Duration, Stop> {
    let is_wanted = |probe: &&Probe| subjects.values().any(|subject| subject.probes.contains(probe));
    let probes: Vec<_> = Probe::all().iter().filter(is_wanted).copied().collect();
    let mut tests: Vec<_> = subjects.keys().cloned().collect();
    if probes.contains(&Probe::Concurrent) {
        tests = partners::with_possible_partners(investigator, tests);
    }
    let outcome = listing(investigator, tests, probes)?;
    for result in &outcome.results {
        let Some(subject) = subjects.get_mut(&result.test) else { continue };
        subject.candidates = rounds::candidates(investigator, result, &outcome);
        subject.candidates.retain(|it| match it.tried_on {
            TriedOn::Passing | TriedOn::Both => true,
            TriedOn::Suspect => subject.is_suspect,
            TriedOn::Failing => false,
        });
    }
    Ok(LEAST_STALL + outcome.duration * 10)
}

fn listing(investigator: &Investigator, tests: Vec<TestRef>, probes: Vec<Probe>) -> Result<Outcome, Stop> {
    let experiments = investigator.experiments;
    experiments.stage(Stage::ListingSites, 1);
    let question = Question::Fails(tests[0].clone());
    let mut trial = Trial::of(tests, experiments.new_seed());
    trial.conditions.probing.listing = probes;
    let outcome = experiments.ask_all(&question, &[trial])?.remove(0).1;
    if !outcome.finished {
        let last = outcome.results.last().and_then(TestResult::failure);
        let error = outcome.errors.first().or(last).map(|error| error.message.clone());
        experiments.notice(Notice::CannotList(None, error.unwrap_or_default()));
    }
    let listings = outcome.results.iter().flat_map(|result| &result.probed).flat_map(|it| &it.listings);
    let errors: IndexMap<_, _> = listings.filter_map(|it| Some((it.probe, it.void.clone()?))).collect();
    errors.into_iter().for_each(|(probe, error)| experiments.notice(Notice::CannotList(Some(probe), error)));
    Ok(outcome)
}

fn force(
    investigator: &Investigator,
    probe: Probe,
    stall: Duration,
    subjects: &mut Subjects,
    findings: &mut Findings,
) -> Result<(), Stop> {
    let experiments = investigator.experiments;
    subjects.values_mut().for_each(|subject| subject.is_done = !subject.probes.contains(&probe));
    let mut rounds = rounds::of(probe, subjects);
    loop {
        rounds.iter_mut().for_each(|round| round.retain(|(test, _)| !subjects[test].is_done));
        rounds.retain(|round| !round.is_empty());
        if rounds.is_empty() {
            return Ok(());
        }
        experiments.continue_stage(Stage::Probing(probe, None), rounds.len());
        let now: Vec<_> = rounds.drain(..experiments.runner.workers().min(rounds.len())).collect();
        let trials: Vec<_> =
            now.iter().map(|round| rounds::trial(round, subjects, stall, experiments.new_seed())).collect();
        for (round, outcome) in now.into_iter().zip(experiments.run_all(&trials)?) {
            let (reached, missed): (Vec<_>, Vec<_>) =
                round.into_iter().partition(|(test, _)| outcome.result_of(test).is_some());
            // One test hung or crashed, and those after it are still due.
            rounds.extend((!outcome.finished && !reached.is_empty()).then_some(missed));
            for (test, position) in reached {
                let (subject, finding) = (&mut subjects[&test], &mut findings[&Some(test.clone())]);
                if new_failure(subject, &outcome).is_some() {
                    explain(investigator, subject, position, &outcome, stall, finding)?;
                }
            }
        }
    }
}

/// The subject has failed under its candidate at `position`. A likelier variant that this includes goes first.
fn explain(
    investigator: &Investigator,
    subject: &mut Subject,
    position: usize,
    outcome: &Outcome,
    stall: Duration,
    finding: &mut Finding,
) -> Result<(), Stop> {
    let (test, natural) = (subject.test.clone(), subject.natural);
    let follow_up = |question| FollowUp { investigator, question, natural, stall };
    let candidate = &subject.candidates[position];
    let mut tries = Vec::new();
    if let Some(included) = candidate.includes.as_deref() {
        let alone = follow_up(Question::Fails(test.clone())).trial(Some(&included.forcing));
        tries.push((included, Cow::Owned(investigator.experiments.run(&alone)?)));
    }
    tries.push((candidate, Cow::Borrowed(outcome)));
    for (candidate, outcome) in tries {
        let Some(signature) = new_failure(subject, &outcome) else { continue };
        let question =
            Question::FailsAs { test: test.clone(), signature: signature.clone(), known: Vec::new() };
        match follow_up(question).of(candidate, &subject.candidates)? {
            Ok(cause) => {
                subject.settled.push(signature);
                subject.is_done = true;
                record(investigator, finding, *cause);
            }
            Err(follow_up::Dismissed::Variant) => {}
            Err(follow_up::Dismissed::Probe) => subject.is_done = true,
            Err(follow_up::Dismissed::Failure) => subject.settled.push(signature),
        }
    }
    Ok(())
}

fn new_failure(subject: &Subject, outcome: &Outcome) -> Option<Signature> {
    let failure = tally::failure_in(outcome, &subject.test)?;
    let is_new = !subject.is_done
        && Question::Fails(subject.test.clone()).answer(outcome) == Answer::Yes
        && ![FailureKind::Timeout, FailureKind::Crash].contains(&failure.kind)
        && !subject.settled.iter().any(|settled| settled.fits(failure));
    is_new.then(|| Signature::of(failure))
}

/// A failure that nobody has seen decides the verdict only if the user asked for the probe.
fn record(investigator: &Investigator, finding: &mut Finding, mut cause: Cause) {
    let Some(forced) = cause.forced().cloned() else { return };
    let probe = forced.forcing.probe;
    let is_asked = matches!(&investigator.task.probes, Probes::Asked(probes) if probes.contains(&probe));
    let known = finding.cause.as_ref().and_then(Cause::forced);
    let decides = match known {
        None => forced.observed || (is_asked && finding.verdict != Verdict::FailsOnItsOwn),
        Some(known) => forced.observed && (!known.observed || known.site.is_none()),
    };
    if !decides {
        return finding.can_fail.push(cause);
    }
    if !finding.errors.iter().any(|group| tally::same_words(&group.message, &forced.error)) {
        let seeds = cause.reproduction.iter().map(|it| it.failing.seed).collect();
        finding.errors.push(ErrorGroup { message: forced.error, seeds, place: forced.error_at });
    }
    if let Some(mut earlier) = finding.cause.take() {
        cause.second = earlier.second.take();
        finding.can_fail.extend((!earlier.is_observed()).then_some(earlier));
    }
    finding.culprits.take_if(|culprits| !culprits.alone);
    (finding.verdict, finding.cause) = (probe.verdict(), Some(cause));
}
