//! From a test that failed under a probe to a proved cause: alone, shrunk, contrasted, and in a fresh process.

use std::time::Duration;

use super::rounds::Candidate;
use super::seen;
use super::slide::Stretch;
use crate::engine::contrast::{ROUNDS, Rates, contrast_rates};
use crate::engine::investigator::{self, Investigator};
use crate::engine::question::{Answer, Question};
use crate::engine::search::{Needs, Search};
use crate::engine::tally;
use crate::model::*;

/// What chance gives less often than this is no way in which a test really fails.
const LEAST_ODDS: f64 = 1e-5;
/// Variants that are tried in search of one under which a flaky test always passes.
const CALM_VARIANTS: usize = 8;
const MOST_FRESH_TRIES: usize = 8;
/// So many failures in a row are not put down to chance.
const PATIENCE: usize = 5;

pub struct FollowUp<'a> {
    pub investigator: &'a Investigator<'a>,
    pub question: Question,
    /// How often the answer is yes unforced.
    pub natural: Rate,
    pub stall: Duration,
}

/// What is not worth another try on this test.
pub enum Dismissed {
    Variant,
    /// The test cannot bear the way in which the probe works.
    Probe,
    /// It happens unforced too.
    Failure,
}

type Proof = Result<Result<Box<Cause>, Dismissed>, Stop>;

impl FollowUp<'_> {
    /// The candidate gave a yes. `candidates` are all that the test has.
    pub fn of(&self, candidate: &Candidate, candidates: &[Candidate]) -> Proof {
        let experiments = self.investigator.experiments;
        let stage = Stage::Probing(candidate.forcing.probe, Some(self.test().clone()));
        experiments.stage(stage, 3 + (candidate.sites.len() + 1).ilog2() as usize);
        let again = if self.is_flaky() { self.needs() } else { Needs::OneOf(2) };
        let everywhere = |_: &[Place]| self.trial(Some(&candidate.forcing));
        if !self.search(&everywhere, again).holds(&[])? {
            return Ok(Err(Dismissed::Variant));
        }
        let control = |_: &[Place]| self.trial(self.control(candidate, &candidate.forcing).as_ref());
        if !self.is_flaky() && self.search(&control, Needs::OneOf(1)).holds(&[])? {
            if candidate.control.is_some() {
                return Ok(Err(Dismissed::Variant));
            }
            if self.search(&control, Needs::AllOf(PATIENCE)).holds(&[])? {
                return Ok(Err(Dismissed::Failure));
            }
        }
        if candidate.forcing.variant.slides {
            return self.prove_stretch(candidate, candidates);
        }
        let sites = self.shrink(candidate, self.needs())?;
        let found = self.prove_at(&sites, candidate, candidates)?;
        // A failure by chance may have led the search astray.
        if matches!(found, Err(Dismissed::Variant))
            && !candidate.forcing.variant.whole
            && sites.len() < candidate.sites.len()
            && self.search(&everywhere, Needs::AllOf(PATIENCE)).holds(&[])?
        {
            let others = self.shrink(candidate, Needs::AllOf(PATIENCE))?;
            if others != sites {
                return self.prove_at(&others, candidate, candidates);
            }
        }
        Ok(found)
    }

    fn prove_stretch(&self, candidate: &Candidate, candidates: &[Candidate]) -> Proof {
        let Some(stretch) = Stretch::find(self, candidate)? else { return Ok(Err(Dismissed::Variant)) };
        let mut found = self.prove_at(&stretch.candidate.sites, &stretch.candidate, candidates)?;
        if let Ok(Reason::Forced(forced)) = found.as_mut().map(|cause| &mut cause.reason) {
            stretch.name_ends(forced);
        }
        Ok(found)
    }

    pub fn holds(&self, forcing: &Forcing) -> Result<bool, Stop> {
        self.search(&|_| self.trial(Some(forcing)), self.needs()).holds(&[])
    }

    fn shrink(&self, candidate: &Candidate, needs: Needs) -> Result<Vec<Place>, Stop> {
        let at = |sites: &[Place]| self.trial(Some(&candidate.forcing.at(sites)));
        let sites = self.search(&at, needs).shrink_by_halving(&candidate.sites)?;
        // A forcing that works only sometimes leaves bystanders in.
        match needs {
            Needs::OneOf(_) if sites.len() > 1 => self.search(&at, Needs::OneOf(3)).shrink(&sites, |_| {}),
            _ => Ok(sites),
        }
    }

    fn prove_at(&self, sites: &[Place], candidate: &Candidate, candidates: &[Candidate]) -> Proof {
        let forcing = &candidate.forcing;
        let forcing = if forcing.variant.whole { forcing.clone() } else { forcing.at(sites) };
        let control = match self.calm_variant(candidate, candidates, &forcing)? {
            None => self.control(candidate, &forcing),
            calm => calm,
        };
        self.prove(forcing, control, sites.last(), candidate.control.is_some())
    }

    fn prove(
        &self,
        forcing: Forcing,
        control: Option<Forcing>,
        site: Option<&Place>,
        must_pass: bool,
    ) -> Proof {
        let (experiments, test) = (self.investigator.experiments, self.test());
        let (with, without) = (self.trial(Some(&forcing)), self.trial(control.as_ref()));
        experiments.stage(Stage::Confirming(test.clone()), 2 * ROUNDS);
        let Some(Rates { rate, witness, also_without }) =
            contrast_rates(experiments, &self.question, &with, &without, !must_pass)?
        else {
            return Ok(Err(Dismissed::Variant));
        };
        let probed = witness.result_of(test).and_then(|result| result.probed.clone()).unwrap_or_default();
        if probed.odds.is_some_and(|odds| odds < LEAST_ODDS) {
            return Ok(Err(Dismissed::Variant));
        }
        let with = Trial { seed: witness.seed, ..with };
        // A fork has its boot behind it, so a probe can set it at odds with itself, as no fresh process is.
        if !self.shows_in_a_fresh_process(&with, rate)? {
            experiments.notice(Notice::OnlyInForks(forcing.probe, test.clone()));
            return Ok(Err(Dismissed::Probe));
        }
        let failure = tally::failure_in(&witness, test).cloned().unwrap_or_default();
        let cures = matches!(self.question, Question::Passes(_));
        let forced = Forced {
            forcing,
            cures,
            site: probed.site.or(site.cloned()),
            observed: cures || also_without || seen::unforced(self.investigator, test, &failure),
            odds: probed.odds,
            facts: probed.facts,
            error: failure.message,
            error_at: failure.place,
        };
        let (failing, passing) = if cures { (without, with) } else { (with, without) };
        let cause =
            Cause::new(Reason::Forced(Box::new(forced))).shown_by(experiments.runner.command(&failing));
        Ok(Ok(Box::new(cause.reproduced_by(failing, Some(passing), rate))))
    }

    fn shows_in_a_fresh_process(&self, trial: &Trial, rate: Rate) -> Result<bool, Stop> {
        let experiments = self.investigator.experiments;
        experiments.stage(Stage::CheckingCommand(Some(self.test().clone())), 1);
        for _ in 0..(rate.trials_to_rule_out() - 1).clamp(1, MOST_FRESH_TRIES) {
            if self.question.answer(&experiments.run_command(trial)?) == Answer::Yes {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// By default the probe is in place and acts nowhere, so that what its mere presence breaks is no finding.
    fn control(&self, candidate: &Candidate, forcing: &Forcing) -> Option<Forcing> {
        match &candidate.control {
            Some(variant) => Some(Forcing { variant: variant.clone(), ..forcing.clone() }),
            None => (!forcing.variant.whole).then(|| forcing.at(&[])),
        }
    }

    /// A test that often fails unforced is better compared with another variant, under which it never does.
    fn calm_variant(
        &self,
        candidate: &Candidate,
        candidates: &[Candidate],
        forcing: &Forcing,
    ) -> Result<Option<Forcing>, Stop> {
        if !self.is_flaky() || candidate.control.is_some() {
            return Ok(None);
        }
        let is_other = |other: &&Candidate| {
            other.forcing.probe == forcing.probe && other.forcing.variant != forcing.variant
        };
        let passes = Question::Passes(self.test().clone());
        for other in candidates.iter().filter(is_other).take(CALM_VARIANTS) {
            let trial = |_: &[Place]| self.trial(Some(&other.forcing));
            if (Search { question: &passes, ..self.search(&trial, Needs::AllOf(4)) }).holds(&[])? {
                return Ok(Some(other.forcing.clone()));
            }
        }
        Ok(None)
    }

    fn is_flaky(&self) -> bool {
        self.natural.failures > 0
    }

    /// So many in a row that chance gives them less than once in 100 times.
    fn needs(&self) -> Needs {
        let chance = (self.natural.failures + 1) as f64 / (self.natural.total + 2) as f64;
        let in_a_row = (0.01_f64.ln() / chance.ln()).ceil().clamp(2.0, 12.0) as usize;
        if self.is_flaky() { Needs::AllOf(in_a_row) } else { Needs::OneOf(1) }
    }

    fn search<'s>(&'s self, switch_on: &'s dyn Fn(&[Place]) -> Trial, needs: Needs) -> Search<'s, Place> {
        Search { experiments: self.investigator.experiments, question: &self.question, switch_on, needs }
    }

    pub fn trial(&self, forcing: Option<&Forcing>) -> Trial {
        let forcings = forcing.map(|forcing| (self.test().clone(), forcing.clone())).into_iter().collect();
        let mut trial =
            Trial { seed: self.investigator.experiments.new_seed(), ..investigator::alone(self.test()) };
        trial.conditions.probing = Probing { forcings, stall: Some(self.stall), ..Probing::default() };
        trial
    }

    fn test(&self) -> &TestRef {
        self.question.test().expect("a probe asks about a test")
    }
}
