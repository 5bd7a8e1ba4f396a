//! From a listing to trials, each of which forces one variant on many tests.

use std::collections::HashMap;
use std::time::Duration;

use indexmap::IndexMap;

use super::{Subjects, partners};
use crate::engine::investigator::Investigator;
use crate::model::*;

/// A variant for one test, at all the sites where it could act.
pub struct Candidate {
    pub forcing: Forcing,
    pub sites: Vec<Place>,
    pub control: Option<Variant>,
    pub tried_on: TriedOn,
    /// See [`Variant::includes`].
    pub includes: Option<Box<Candidate>>,
}

impl Candidate {
    fn new(listing: &Listing, mut variant: Variant, partner: Option<TestRef>) -> Candidate {
        let sites = variant.sites.take().unwrap_or_else(|| listing.sites.clone());
        let (control, tried_on) = (variant.control.take().map(|it| *it), variant.tried_on);
        let includes = variant.includes.take().map(|it| Box::new(Candidate::new(listing, *it, None)));
        let at = (!variant.whole).then(|| sites.clone());
        let forcing = Forcing { probe: listing.probe, variant, sites: at, partner };
        Candidate { forcing, sites, control, tried_on, includes }
    }
}

/// Each test of one trial, with the position of its candidate.
pub type Round = Vec<(TestRef, usize)>;

pub fn candidates(investigator: &Investigator, result: &TestResult, outcome: &Outcome) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for listing in listings(result) {
        let alone = listing.variants.iter().filter(|variant| variant.shares.is_none());
        let paired = partners::pairings(investigator, &result.test, &listing.variants, outcome);
        let paired = paired.into_iter().map(|(variant, partner)| (variant, Some(partner)));
        let variants = alone.map(|variant| (variant.clone(), None)).chain(paired);
        candidates.extend(variants.map(|(variant, partner)| Candidate::new(listing, variant, partner)));
    }
    candidates
}

fn listings(result: &TestResult) -> impl Iterator<Item = &Listing> {
    result.probed.iter().flat_map(|probed| &probed.listings).filter(|listing| listing.void.is_none())
}

/// The first variant of each name in every test makes a round, then the second, and so on.
pub fn of(probe: Probe, subjects: &Subjects) -> Vec<Round> {
    let mut rounds: IndexMap<_, Round> = IndexMap::new();
    for subject in subjects.values() {
        let mut counts = HashMap::new();
        let own = subject.candidates.iter().enumerate().filter(|(_, it)| it.forcing.probe == probe);
        for (position, Candidate { forcing, .. }) in own {
            let name = forcing.variant.name.as_str();
            let nth = *counts.entry(name).and_modify(|count| *count += 1).or_insert(0);
            rounds.entry((name, nth)).or_default().push((subject.test.clone(), position));
        }
    }
    rounds.into_values().collect()
}

pub fn trial(round: &Round, subjects: &Subjects, stall: Duration, seed: u32) -> Trial {
    let forcing = |test: &TestRef, position: usize| subjects[test].candidates[position].forcing.clone();
    let forcings = round.iter().map(|(test, position)| (test.clone(), forcing(test, *position))).collect();
    let mut trial = Trial::of(round.iter().map(|(test, _)| test.clone()).collect(), seed);
    trial.conditions.probing = Probing { forcings, stall: Some(stall), ..Probing::default() };
    trial
}
