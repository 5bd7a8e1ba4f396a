//! For a test that has failed alone: does it ever pass, with another seed or under a probe?

use super::follow_up::FollowUp;
use super::{LEAST_STALL, listing, rounds};
use crate::engine::contrast::{Contrast, ROUNDS, Seeds, contrast};
use crate::engine::investigator::{self, Investigator};
use crate::engine::question::{Answer, Question};
use crate::engine::{fresh, tally};
use crate::model::*;

/// A test that passes one time in five gets this far once in 100.
const FAILURES_FOR_ALWAYS: usize = 21;
const SEED_BATCH: usize = 4;

/// `never_passed` is cleared if it passes here. A test that passes sometimes is probed later, with the others.
pub fn failing_test(
    investigator: &Investigator,
    test: &TestRef,
    alone: &[Outcome],
    never_passed: &mut bool,
) -> Result<Option<Cause>, Stop> {
    let (experiments, question) = (investigator.experiments, Question::Fails(test.clone()));
    let mut known: Vec<_> = alone.iter().map(|outcome| (question.answer(outcome), outcome.seed)).collect();
    let seed_for = |known: &[(Answer, u32)], wanted| known.iter().find(|it| it.0 == wanted).map(|it| it.1);
    while known.len() < FAILURES_FOR_ALWAYS && seed_for(&known, Answer::No).is_none() {
        let count = (FAILURES_FOR_ALWAYS - known.len()).min(SEED_BATCH);
        experiments.stage(Stage::RunningAlone(test.clone()), count);
        let outcomes = experiments.run_all(&experiments.reseeded(&investigator::alone(test), count))?;
        known.extend(outcomes.iter().map(|outcome| (question.answer(outcome), outcome.seed)));
    }
    let seeds = seed_for(&known, Answer::Yes).zip(seed_for(&known, Answer::No));
    *never_passed &= seeds.is_none();
    match seeds {
        _ if investigator.task.probes == Probes::None => Ok(None),
        Some((failing, passing)) => seed_of_the_run(investigator, test, failing, passing),
        None => cure(investigator, test, never_passed),
    }
}

/// This also covers the draws that no probe sees, such as those of a C extension or of a file that is loading.
fn seed_of_the_run(
    investigator: &Investigator,
    test: &TestRef,
    failing: u32,
    passing: u32,
) -> Result<Option<Cause>, Stop> {
    let (experiments, question) = (investigator.experiments, &Question::Fails(test.clone()));
    let [with, without] = [failing, passing].map(|seed| Trial { seed, ..investigator::alone(test) });
    experiments.stage(Stage::Confirming(test.clone()), 2 * ROUNDS);
    let found = contrast(experiments, question, &with, std::slice::from_ref(&without), Seeds::Keep)?;
    let Contrast::Holds { rate, witness } = found else { return Ok(None) };
    let command = fresh::show(experiments, question, &with, &[failing], rate)?;
    let failure = tally::failure_in(&witness, test).cloned().unwrap_or_default();
    let forced = Forced {
        forcing: Forcing { probe: Probe::Seed, variant: Variant::default(), sites: None, partner: None },
        cures: false,
        site: None,
        observed: true,
        odds: None,
        facts: Values::new(),
        error: failure.message,
        error_at: failure.place,
    };
    let cause = Cause::new(Reason::Forced(Box::new(forced))).shown_by(command);
    Ok(Some(cause.reproduced_by(with, Some(without), rate)))
}

fn cure(investigator: &Investigator, test: &TestRef, never_passed: &mut bool) -> Result<Option<Cause>, Stop> {
    let outcome = listing(investigator, vec![test.clone()], Probe::all().to_vec())?;
    let Some(result) = outcome.result_of(test) else { return Ok(None) };
    let mut candidates = rounds::candidates(investigator, result, &outcome);
    candidates.retain(|candidate| matches!(candidate.tried_on, TriedOn::Failing | TriedOn::Both));
    candidates.iter_mut().for_each(|candidate| candidate.control = None);
    let (question, stall) = (Question::Passes(test.clone()), LEAST_STALL + outcome.duration * 10);
    let follow_up = FollowUp { investigator, question, natural: Rate::default(), stall };
    for candidate in &candidates {
        let experiments = investigator.experiments;
        experiments.continue_stage(Stage::Probing(candidate.forcing.probe, Some(test.clone())), 1);
        if experiments.ask(&follow_up.question, &follow_up.trial(Some(&candidate.forcing)))? == Answer::Yes {
            *never_passed = false;
            if let Ok(cause) = follow_up.of(candidate, &candidates)? {
                return Ok(Some(*cause));
            }
        }
    }
    Ok(None)
}
