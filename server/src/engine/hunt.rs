//! Uses leaks to find victims: runs each leaking test right before the tests that have not yet met its leak.

use std::collections::HashSet;
use std::time::Duration;

use indexmap::IndexMap;

use super::case::Case;
use super::{Findings, tally};
use crate::model::*;
use crate::text::count;

/// The hunt may take as long as the ordinary runs did, or this if it is longer.
const LEAST_TIME: Duration = Duration::from_secs(20);
const MOST_TRIALS: usize = 100;

/// Tests that leak the same states from the same lines, as through a shared hook, need only one hunt.
struct Lead {
    leakers: Vec<TestRef>,
    states: Vec<String>,
    /// The runtime can set these states again after a test has cleaned up.
    can_hold: bool,
}

pub fn hunt(case: &mut Case, findings: &mut Findings) -> Result<(), Stop> {
    let limit = case.runs.iter().map(|run| run.duration).sum::<Duration>().max(LEAST_TIME);
    let (mut spent, mut trials, mut untried) = (Duration::ZERO, 0, 0);
    let leads = leads(case);
    for (position, lead) in leads.iter().enumerate() {
        let mut met: HashSet<_> = case.runs.iter().flat_map(|run| exposed(run, lead, false)).collect();
        met.extend(lead.leakers.iter().cloned());
        loop {
            let waiting = waiting(case, findings, &met);
            if waiting.is_empty() {
                break;
            }
            if spent >= limit || trials >= MOST_TRIALS {
                untried += 1;
                break;
            }
            case.lab.stage("running leaking tests right before the others", leads.len() - position);
            let hold = if lead.can_hold { lead.states.clone() } else { Vec::new() };
            let order = lead.leakers[..1].iter().cloned().chain(waiting).collect();
            let mut trial = trial_of(case, order, case.lab.new_seed());
            trial.conditions.hold = hold;
            let outcome = case.lab.run(&trial)?;
            (spent, trials) = (spent + outcome.duration, trials + 1);
            follow_up(case, findings, &lead.leakers[0], &outcome)?;
            let known = met.len();
            met.extend(exposed(&outcome, lead, lead.can_hold));
            if met.len() == known {
                break;
            }
        }
    }
    let budget = format!("{} s or {MOST_TRIALS} trials", limit.as_secs());
    if untried > 0 {
        case.lab.note(format!(
            "the search for victims of leaks used its {budget}; {} not followed up",
            count(untried, "leak")
        ));
    } else if trials > 0 {
        case.lab.note(format!(
            "ran leaking tests right before the others in {} (the limit is {budget})",
            count(trials, "trial")
        ));
    }
    Ok(())
}

fn leads(case: &Case) -> Vec<Lead> {
    let mut leads: IndexMap<Vec<_>, Lead> = IndexMap::new();
    for (leaker, mut leaks) in case.leaks.by_leaker() {
        // A file that is left stays left, so the ordinary runs have met it.
        leaks.retain(|leak| leak.kind != StateKind::File);
        let key: Vec<_> = leaks.iter().map(|leak| (leak.state.clone(), leak.place.clone())).collect();
        let fleeting = [StateKind::Custom, StateKind::Rows, StateKind::Thread, StateKind::Clock];
        let can_hold = leaks.iter().all(|leak| !fleeting.contains(&leak.kind));
        let states: Vec<_> = leaks.into_iter().map(|leak| leak.state).collect();
        if !states.is_empty() {
            leads.entry(key).or_insert(Lead { leakers: Vec::new(), states, can_hold }).leakers.push(leaker);
        }
    }
    leads.into_values().collect()
}

/// The tests that started while all of the lead's states were as one of its leakers had left them.
fn exposed(outcome: &Outcome, lead: &Lead, held: bool) -> Vec<TestRef> {
    let leakers: HashSet<_> = lead.leakers.iter().collect();
    let (mut exposed, mut dirty) = (Vec::new(), false);
    for result in &outcome.results {
        if dirty {
            exposed.push(result.test.clone());
        }
        let touches = result.changes.iter().any(|change| lead.states.contains(&change.state));
        dirty = leakers.contains(&result.test) || (dirty && (held || !touches));
    }
    exposed
}

fn waiting(case: &Case, findings: &Findings, met: &HashSet<TestRef>) -> Vec<TestRef> {
    let is_stable =
        |test: &TestRef| findings.get(&Some(test.clone())).is_some_and(|it| it.verdict == Verdict::Stable);
    let fullest = case.runs.iter().max_by_key(|run| run.results.len());
    let passed =
        fullest.into_iter().flat_map(|run| &run.results).filter(|it| matches!(it.status, Status::Passed));
    passed.map(|result| result.test.clone()).filter(|test| !met.contains(test) && is_stable(test)).collect()
}

/// Every file loads, as in the ordinary runs: a test may lean on what any other file requires.
fn trial_of(case: &Case, tests: Vec<TestRef>, seed: u32) -> Trial {
    Trial { watch: Watch::Changes, files: case.runs[0].files.clone(), ..Trial::of(tests, seed) }
}

/// A failure under held state is only a hint. It counts once the two tests, left to themselves, show it.
fn follow_up(
    case: &mut Case,
    findings: &mut Findings,
    leaker: &TestRef,
    outcome: &Outcome,
) -> Result<(), Stop> {
    for result in outcome.results.iter().filter(|result| result.failure().is_some() && result.test != *leaker)
    {
        let victim = &result.test;
        let pair = case.lab.run(&trial_of(case, vec![leaker.clone(), victim.clone()], outcome.seed))?;
        if let (Some(failure), Some(finding)) =
            (tally::failure_in(&pair, victim), findings.get_mut(&Some(victim.clone())))
        {
            tally::add_error(finding, failure, pair.seed);
            (finding.verdict, finding.complete) = (Verdict::Failed, false);
            case.examine(victim, finding, &[&pair])?;
            finding.complete = true;
        }
    }
    Ok(())
}
