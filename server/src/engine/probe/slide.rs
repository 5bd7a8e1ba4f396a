//! A variant that happens once, as midnight does, breaks a test anywhere between two of its steps. Sliding it to
//! both ends of that stretch finds those two, and clears the lines in between.

use super::follow_up::FollowUp;
use super::rounds::Candidate;
use crate::model::*;

pub struct Stretch {
    /// At the first step where it breaks the test.
    pub candidate: Candidate,
    /// The step that must come before it. None if that lies outside the test.
    before: Option<Step>,
    /// The step that must come after it. None if there need be none.
    after: Option<Step>,
    is_one_step: bool,
}

impl Stretch {
    /// None if the variant did not happen.
    pub fn find(follow_up: &FollowUp, candidate: &Candidate) -> Result<Option<Stretch>, Stop> {
        let mut telling = candidate.forcing.clone();
        telling.variant.values.insert("tells_steps".into(), true.into());
        let outcome = follow_up.investigator.experiments.run(&follow_up.trial(Some(&telling)))?;
        let probed = outcome.results.iter().find_map(|result| result.probed.as_deref());
        let Some(Probed { steps, step: Some(known), .. }) = probed else { return Ok(None) };
        let holds = |step: usize| follow_up.holds(&moved(candidate, &steps[step]).forcing);
        let first = known - reach(*known, |distance| holds(known - distance))?;
        let last = known + reach(steps.len() - 1 - known, |distance| holds(known + distance))?;
        let before = Some(&steps[first]).filter(|step| step.site.is_some()).cloned();
        let after = steps.get(last + 1).cloned();
        let site = before.as_ref().or(after.as_ref()).and_then(|step| step.site.clone());
        let candidate = moved(candidate, &Step { site, ..steps[first].clone() });
        Ok(Some(Stretch { candidate, before, after, is_one_step: first == last }))
    }

    /// If only one of the two lines is the test's own, that is the one to change. With neither, there is no site.
    pub fn name_ends(&self, forced: &mut Forced) {
        for (name, step) in [("before", &self.before), ("after", &self.after)] {
            let site = step.as_ref().and_then(|step| step.site.as_ref());
            forced.facts.extend(site.map(|site| (name.into(), site.to_string().into())));
        }
        forced.facts.insert("apart".into(), (!self.is_one_step).into());
        let ends = [&self.before, &self.after].into_iter().flatten();
        forced.site = ends.min_by_key(|step| !step.is_test_side).and_then(|step| step.site.clone());
    }
}

fn moved(candidate: &Candidate, step: &Step) -> Candidate {
    let sites = step.site.clone().map_or_else(|| candidate.sites.clone(), |site| vec![site]);
    let (mut forcing, mut control) = (candidate.forcing.at(&sites), candidate.control.clone());
    for variant in control.iter_mut().chain([&mut forcing.variant]) {
        variant.values.extend(step.values.clone());
    }
    Candidate { forcing, sites, control, tried_on: candidate.tried_on, includes: None }
}

/// A distance up to `most` that holds while the next does not. 0 is known to hold, and 1 seldom does.
fn reach(most: usize, holds: impl Fn(usize) -> Result<bool, Stop>) -> Result<usize, Stop> {
    let (mut holding, mut failing, mut next) = (0, most + 1, 1);
    while failing - holding > 1 {
        *(if holds(next)? { &mut holding } else { &mut failing }) = next;
        next = holding.midpoint(failing);
    }
    Ok(holding)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn the_reach_ends_at_an_edge_whatever_lies_beyond(further in prop::collection::vec(any::<bool>(), 0..40)) {
            let holds = [vec![true], further].concat();
            let found = super::reach(holds.len() - 1, |distance| Ok(holds[distance])).unwrap();
            prop_assert!(holds[found] && holds.get(found + 1) != Some(&true));
        }
    }
}
