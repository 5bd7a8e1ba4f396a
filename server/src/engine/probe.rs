//! Varies the clock, the seed and the machine's load, to see whether one of them decides a test's result.

use super::case::{self, Case};
use super::contrast::{Contrast, ROUNDS, Seeds, contrast};
use super::question::{Answer, Question};
use super::{Findings, fresh, moments, tally};
use crate::model::*;

/// Seeds tried on tests that pass so far, together.
const SEEDS_TOGETHER: usize = 40;
/// Seeds tried on one test, in batches, until it has both passed and failed.
const SEED_BATCH: usize = 8;
/// With the trials at other dates, a test that passes one time in five gets this far once in 100.
const FAILURES_FOR_ALWAYS: usize = 15;
const BUSY_TRIALS: usize = 3;

#[derive(Clone, Copy, Debug, Default)]
pub struct Probes {
    pub clock: bool,
    pub seed: bool,
    pub load: bool,
}

/// For a test that has failed alone. `never_passed` is cleared if it passes here.
pub fn failing_test(
    case: &Case,
    test: &TestRef,
    alone: &[Outcome],
    never_passed: &mut bool,
) -> Result<Option<Cause>, Stop> {
    let mut probe =
        Probe { case, test, question: Question::Fails(test.clone()), passed: false, witness: None };
    let plain = case::alone(test);
    let mut known: Vec<_> = alone
        .iter()
        .map(|outcome| (probe.question.answer(outcome), Trial { seed: outcome.seed, ..plain.clone() }))
        .collect();
    while known.len() < FAILURES_FOR_ALWAYS && first(&known, Answer::No).is_none() {
        let more = case.lab.reseeded(&plain, (FAILURES_FOR_ALWAYS - known.len()).min(SEED_BATCH / 2));
        known.extend(probe.sweep("with other seeds", more)?);
    }
    let sometimes = known.iter().any(|(answer, _)| *answer == Answer::No);
    let mut cause = probe.seed_among(&known)?;
    if cause.is_none() && sometimes && test.framework == Framework::Rspec {
        cause = probe.seed(true, 3)?;
    }
    if cause.is_none() {
        cause = probe.clock(sometimes)?;
    }
    if cause.is_none() && sometimes {
        cause = probe.load()?;
    }
    *never_passed &= !probe.passed;
    Ok(cause)
}

/// Runs the tests that have no cause yet together under each condition, and follows up those that fail.
pub fn passing_tests(case: &mut Case, findings: &mut Findings) -> Result<(), Stop> {
    let Probes { clock, seed, load } = case.task.probes;
    let future = case.task.moments.iter().filter(|moment| clock && !moments::is_past(moment));
    let mut conditions: Vec<_> = future.map(at).collect();
    conditions.extend(vec![
        Conditions { reseed: true, ..Conditions::default() };
        if seed { SEEDS_TOGETHER } else { 0 }
    ]);
    conditions.extend(vec![busy(); if load { BUSY_TRIALS } else { 0 }]);
    let mut followed_up = Vec::new();
    for (done, conditions) in conditions.iter().enumerate() {
        let is_open = |test: &TestRef| {
            findings
                .get(&Some(test.clone()))
                .is_some_and(|it| matches!(it.verdict, Verdict::Stable | Verdict::Random))
        };
        let ran =
            case.runs.iter().max_by_key(|run| run.results.len()).into_iter().flat_map(|run| &run.results);
        let open: Vec<_> = ran.map(|result| result.test.clone()).filter(is_open).collect();
        if open.is_empty() {
            break;
        }
        case.lab.stage(format!("probing ({} done)", done), 1);
        let trial = Trial { conditions: conditions.clone(), ..Trial::of(open, case.lab.new_seed()) };
        for result in case.lab.run(&trial)?.results.iter().filter(|result| result.failure().is_some()) {
            let lead = (result.test.clone(), conditions.clone());
            if let Some(finding) = findings.get_mut(&Some(result.test.clone()))
                && !followed_up.contains(&lead)
            {
                follow_up(case, &result.test, conditions, finding)?;
                followed_up.push(lead);
            }
        }
    }
    Ok(())
}

fn follow_up(
    case: &Case,
    test: &TestRef,
    conditions: &Conditions,
    finding: &mut Finding,
) -> Result<(), Stop> {
    let mut probe =
        Probe { case, test, question: Question::Fails(test.clone()), passed: false, witness: None };
    let cause = match &conditions.clock {
        Some(moment) => probe.clock_between(Some(moment), None)?,
        None if conditions.busy => probe.load()?,
        None => match probe.seed(false, 25)? {
            None if test.framework == Framework::Rspec => probe.seed(true, 25)?,
            cause => cause,
        },
    };
    if let (Some(cause), Some(witness)) = (cause, probe.witness) {
        tally::failure_in(&witness, test)
            .into_iter()
            .for_each(|failure| tally::add_error(finding, failure, witness.seed));
        (finding.verdict, finding.culprits, finding.cause) = (Verdict::FailsOnItsOwn, None, Some(cause));
    }
    Ok(())
}

struct Probe<'a> {
    case: &'a Case<'a>,
    test: &'a TestRef,
    question: Question,
    passed: bool,
    /// A failure under the condition that was proved.
    witness: Option<Box<Outcome>>,
}

impl Probe<'_> {
    fn seed(&mut self, reseed: bool, batches: usize) -> Result<Option<Cause>, Stop> {
        let trial = self.under(Conditions { reseed, ..Conditions::default() });
        let mut known = Vec::new();
        for _ in 0..batches {
            known.extend(self.sweep("with other seeds", self.case.lab.reseeded(&trial, SEED_BATCH))?);
            if first(&known, Answer::Yes).is_some() && first(&known, Answer::No).is_some() {
                break;
            }
        }
        self.seed_among(&known)
    }

    fn seed_among(&mut self, known: &[(Answer, Trial)]) -> Result<Option<Cause>, Stop> {
        let (Some(failing), Some(passing)) = (first(known, Answer::Yes), first(known, Answer::No)) else {
            return Ok(None);
        };
        let summary = format!(
            "Its random numbers decide: it fails every time with seed {}, and passes every time with seed {}. Fix \
             the values that it draws, or the code that cannot handle them.",
            failing.seed, passing.seed
        );
        self.prove(CauseKind::Seed, summary, failing, passing, Seeds::Keep)
    }

    /// A test that never passes now needs only a moment at which it does.
    fn clock(&mut self, sometimes: bool) -> Result<Option<Cause>, Stop> {
        let (mut failing, mut passing) = (None, None);
        let moments =
            moments::plainest_first(&self.case.task.moments, sometimes || self.case.task.probes.clock);
        self.case.lab.stage(format!("running {} at other dates", self.test.name), moments.len());
        for moment in moments {
            match self.case.lab.ask(&self.question, &self.under(at(moment)))? {
                Answer::Yes if sometimes => _ = failing.get_or_insert(moment),
                Answer::No => _ = passing.get_or_insert(moment),
                _ => {}
            }
            self.passed |= passing.is_some();
            if passing.is_some() && failing.is_some() == sometimes {
                return self.clock_between(failing, passing);
            }
        }
        Ok(None)
    }

    /// None stands for now.
    fn clock_between(
        &mut self,
        failing: Option<&Moment>,
        passing: Option<&Moment>,
    ) -> Result<Option<Cause>, Stop> {
        let words = |moment: Option<&Moment>| {
            moment.map_or("now".into(), |it| {
                format!("{} ({} {})", it.label, it.time.replace('T', " "), it.zone)
            })
        };
        let summary = format!(
            "The clock decides: it fails {}, and passes {}. Freeze the time in the test, or fix the date arithmetic.",
            words(failing),
            words(passing)
        );
        let [with, without] = [failing, passing].map(|moment| self.under(moment.map(at).unwrap_or_default()));
        self.prove(CauseKind::Clock, summary, &with, &without, Seeds::Vary)
    }

    fn load(&mut self) -> Result<Option<Cause>, Stop> {
        let (with, without) = (self.under(busy()), self.under(Conditions::default()));
        let known = self.sweep("on a busy machine", self.case.lab.reseeded(&with, 2))?;
        if first(&known, Answer::Yes).is_none() {
            return Ok(None);
        }
        let summary = "It fails while the machine is busy, and passes while it is not. Have it wait for a condition, \
                       and not for a length of time.";
        self.prove(CauseKind::Load, summary.into(), &with, &without, Seeds::Vary)
    }

    fn prove(
        &mut self,
        kind: CauseKind,
        summary: String,
        with: &Trial,
        without: &Trial,
        seeds: Seeds,
    ) -> Result<Option<Cause>, Stop> {
        let lab = self.case.lab;
        lab.stage(format!("confirming why {} fails", self.test.name), 2 * ROUNDS);
        let found = contrast(lab, &self.question, with, std::slice::from_ref(without), seeds)?;
        let Contrast::Holds { rate, witness } = found else { return Ok(None) };
        let command = Some(fresh::show(lab, &self.question, with, &[witness.seed], rate)?);
        self.witness = Some(witness);
        Ok(Some(Cause { kind, summary, command, ..Cause::default() }))
    }

    fn sweep(&mut self, how: &str, trials: Vec<Trial>) -> Result<Vec<(Answer, Trial)>, Stop> {
        self.case.lab.stage(format!("running {} {how}", self.test.name), trials.len());
        let outcomes = self.case.lab.run_all(&trials)?;
        let answers: Vec<_> =
            outcomes.iter().map(|outcome| self.question.answer(outcome)).zip(trials).collect();
        self.passed |= first(&answers, Answer::No).is_some();
        Ok(answers)
    }

    fn under(&self, conditions: Conditions) -> Trial {
        Trial { conditions, seed: self.case.lab.new_seed(), ..case::alone(self.test) }
    }
}

fn first(known: &[(Answer, Trial)], wanted: Answer) -> Option<&Trial> {
    known.iter().find(|(answer, _)| *answer == wanted).map(|(_, trial)| trial)
}

fn at(moment: &Moment) -> Conditions {
    Conditions { clock: Some(moment.clone()), ..Conditions::default() }
}

fn busy() -> Conditions {
    Conditions { busy: true, ..Conditions::default() }
}
