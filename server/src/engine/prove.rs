//! Which state does the harm: the one whose return, between polluter and victim, cures the victim.

use indexmap::IndexSet;

use super::case::Case;
use super::contrast::trials_to_rule_out;
use super::minimise::minimise;
use super::question::{Answer, Question};
use super::search::Set;
use crate::model::*;

/// Empty unless proved. Several, if it takes them all.
pub fn states(case: &Case, question: &Question, set: &Set) -> Result<Vec<String>, Stop> {
    let Some(victim) = question.test() else { return Ok(Vec::new()) };
    let of_hooks = set.witness.hook_changes.iter().map(|(_, change)| change);
    let of_tests = set.witness.before(victim).iter().flat_map(|result| &result.changes);
    let candidates: IndexSet<_> = of_tests.chain(of_hooks).map(|change| change.state.clone()).collect();
    let mut candidates: Vec<_> = candidates.into_iter().collect();
    // Later ones are tried first.
    candidates.sort_by_key(|state| set.tests.iter().any(|test| case.leaks.is_real(test, state)));
    let passes_needed = trials_to_rule_out(set.rate);
    case.lab
        .stage(format!("putting state back before {}", victim.name), passes_needed * candidates.len().min(3));
    let cures = |states: &[String]| {
        let conditions = Conditions { put_back: states.to_vec(), ..Conditions::default() };
        let trial = Trial { conditions, watch: Watch::Changes, ..set.trial.clone() };
        for trial in case.lab.reseeded(&trial, passes_needed) {
            let (answer, outcome) = case.lab.ask_all(question, &[trial])?.remove(0);
            let skipped =
                outcome.result_of(victim).is_some_and(|result| matches!(result.status, Status::Skipped));
            if answer != Answer::No || skipped {
                return Ok::<_, Stop>(false);
            }
        }
        Ok(true)
    };
    // Putting back one state can do harm of its own, so the likeliest are tried by themselves.
    for state in candidates.iter().rev().take(4) {
        if cures(std::slice::from_ref(state))? {
            return Ok(vec![state.clone()]);
        }
    }
    if candidates.len() < 2 || !cures(&candidates)? {
        return Ok(Vec::new());
    }
    minimise(&candidates, cures)
}
