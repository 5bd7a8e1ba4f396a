//! From signals to a class. A class needs two independent facts; without them the answer is UNKNOWN.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use super::signals::{Signal, Weight};
use super::{Class, Confidence};

const ORDER: [Class; 4] = [Class::Product, Class::Test, Class::Environment, Class::Data];

#[derive(Debug)]
pub struct Ruling<'a> {
    pub class: Class,
    pub confidence: Confidence,
    pub also_possible: Vec<Class>,
    /// The weightiest signal for the class.
    pub lead: Option<&'a Signal>,
}

struct Claim<'a> {
    class: Class,
    lead: &'a Signal,
    /// The distinct facts that speak for this class in particular.
    facts: usize,
}

/// `signals` come weightiest first.
pub fn rule(signals: &[Signal]) -> Ruling<'_> {
    let mut claims: Vec<_> = ORDER.into_iter().filter_map(|class| claim(class, signals)).collect();
    claims.sort_by_key(|claim| Reverse(claim.lead.weight));
    let speaking = signals.iter().filter(|signal| signal.weight >= Weight::Hint);
    let mut possible: BTreeSet<_> =
        speaking.flat_map(|it| it.classes.iter().chain(&it.also)).copied().collect();
    let Some((best, rivals)) = claims.split_first() else {
        let patterns = signals.iter().filter(|signal| signal.weight == Weight::Pattern);
        possible.extend(patterns.flat_map(|pattern| &pattern.classes));
        let also_possible = possible.into_iter().collect();
        return Ruling { class: Class::Unknown, confidence: Confidence::Low, also_possible, lead: None };
    };
    possible.remove(&best.class);
    let is_tie =
        rivals.iter().any(|rival| rival.lead.weight == best.lead.weight && rival.facts >= best.facts);
    let confidence = match (best.lead.weight, best.facts) {
        _ if is_tie || best.lead.classes.len() > 1 => Confidence::Low,
        (Weight::Strong, 2..) if possible.is_empty() => Confidence::High,
        (Weight::Strong, _) | (Weight::Fair, 2..) => Confidence::Medium,
        _ => Confidence::Low,
    };
    Ruling {
        class: best.class,
        confidence,
        also_possible: possible.into_iter().collect(),
        lead: Some(best.lead),
    }
}

fn claim(class: Class, signals: &[Signal]) -> Option<Claim<'_>> {
    let counted = || signals.iter().filter(|it| it.weight >= Weight::Support && it.classes.contains(&class));
    let lead = counted().next().filter(|lead| lead.weight >= Weight::Message)?;
    // However many things an error says, it is one witness.
    let fact = |signal: &Signal| if signal.weight == Weight::Message { "error message" } else { signal.fact };
    let facts: HashSet<_> = counted().map(fact).collect();
    let is_backed =
        lead.is_lead() && signals.iter().any(|it| it.weight == Weight::Pattern && it.fact != lead.fact);
    (facts.len() >= 2 || is_backed).then_some(Claim { class, lead, facts: facts.len() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{select, subsequence};

    use super::*;
    use crate::diagnose::signals::kinds;

    fn signals(
        weights: &'static [Weight],
        facts: &'static [&'static str],
    ) -> impl Strategy<Value = Vec<Signal>> {
        let signal = (select(weights), select(facts), subsequence(ORDER.to_vec(), 1..3)).prop_map(
            |(weight, fact, classes)| {
                Signal::new(&kinds::ERROR, "", "").weighing(weight, &classes).about(fact)
            },
        );
        prop::collection::vec(signal, 0..6).prop_map(|mut signals| {
            signals.sort_by_key(|signal| Reverse(signal.weight));
            signals
        })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn one_fact_never_classifies(signals in signals(&[Weight::Pattern, Weight::Support, Weight::Fair, Weight::Strong], &["a"])) {
            prop_assert_eq!(rule(&signals).class, Class::Unknown);
        }

        #[test]
        fn messages_and_hints_never_classify(signals in signals(&[Weight::Pattern, Weight::Hint, Weight::Message], &["a", "b", "c"])) {
            prop_assert_eq!(rule(&signals).class, Class::Unknown);
        }

        #[test]
        fn every_class_with_a_lead_is_named(signals in signals(&[Weight::Pattern, Weight::Fair, Weight::Strong], &["a", "b", "c"])) {
            let ruling = rule(&signals);
            for class in signals.iter().filter(|signal| signal.is_lead()).flat_map(|signal| &signal.classes) {
                prop_assert!((*class == ruling.class) != ruling.also_possible.contains(class));
            }
            prop_assert!(ruling.confidence < Confidence::High || ruling.also_possible.is_empty());
        }
    }
}
