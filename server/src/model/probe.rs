//! The probes: each varies one thing that a test may wrongly take as fixed. docs/code-map.md has the protocol.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Finding, Investigation, Place, TestRef, Verdict};

/// The table of probes, in the order in which they are tried. Each has a file of its name in `ruby/probes/`.
/// Those that only delay a test come last, as a delay can bring about the failures of several others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    Seed,
    Unordered,
    Ids,
    Clock,
    Race,
    Gc,
    Concurrent,
    Load,
}

impl Probe {
    pub fn all() -> &'static [Probe] {
        clap::ValueEnum::value_variants()
    }

    /// That of a test which this probe has made fail.
    pub fn verdict(self) -> Verdict {
        if self == Probe::Concurrent { Verdict::Random } else { Verdict::FailsOnItsOwn }
    }

    /// Its trials would disturb those of other workers.
    pub fn needs_the_machine(self) -> bool {
        matches!(self, Probe::Concurrent | Probe::Load)
    }
}

impl std::fmt::Display for Probe {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Plain data that only a probe's Ruby file and its sentence understand.
pub type Values = serde_json::Map<String, serde_json::Value>;

/// One way in which a probe can act on one test. The listing makes them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Variant {
    /// Variants of one name share a trial, whichever tests they are for.
    pub name: String,
    /// Where it acts, if not at every site of the listing.
    #[serde(skip_serializing)]
    pub sites: Option<Vec<Place>>,
    /// It could happen only at all sites at once. Fewer are forced only to learn which line matters.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub whole: bool,
    /// It happens once, after one of the test's [`Step`]s.
    #[serde(skip_serializing)]
    pub slides: bool,
    /// Has the side effects of this variant, and lacks its point. A test that fails under it is not blamed.
    #[serde(skip_serializing)]
    pub control: Option<Box<Variant>>,
    /// A likelier variant, all of whose effects this one has. It is tried only on a test that fails under this one.
    #[serde(skip_serializing)]
    pub includes: Option<Box<Variant>>,
    #[serde(skip_serializing)]
    pub tried_on: TriedOn,
    /// What another test must use too, to be run beside this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shares: Option<String>,
    /// The test only offers itself as that other one.
    #[serde(skip_serializing)]
    pub passive: bool,
    #[serde(flatten)]
    pub values: Values,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TriedOn {
    /// To make it fail.
    #[default]
    Passing,
    /// The same, but only under suspicion: it is too costly for a whole suite.
    Suspect,
    /// A test that never passes, to make it pass.
    Failing,
    Both,
}

/// All that it takes to make a probe act.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forcing {
    pub probe: Probe,
    pub variant: Variant,
    /// None for every site that the test reaches.
    pub sites: Option<Vec<Place>>,
    /// Runs meanwhile, in another process.
    pub partner: Option<TestRef>,
}

impl Forcing {
    pub fn at(&self, sites: &[Place]) -> Forcing {
        Forcing { sites: Some(sites.to_vec()), ..self.clone() }
    }

    /// For when the code has changed, and its lines are not known.
    pub fn everywhere(&self) -> Forcing {
        Forcing { sites: None, ..self.clone() }
    }
}

/// The probes' part in a trial.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Probing {
    /// These note each test's sites and variants, and change nothing.
    pub listing: Vec<Probe>,
    /// All of one probe.
    pub forcings: Vec<(TestRef, Forcing)>,
    /// A probe can make a test hang, so a silence of this length ends the trial.
    pub stall: Option<Duration>,
}

impl Probing {
    pub fn forcing(&self) -> Option<&Forcing> {
        self.forcings.first().map(|(_, forcing)| forcing)
    }
}

/// What the probes tell about one test of a trial.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Probed {
    pub listings: Vec<Listing>,
    /// Why the test's result tells nothing: the probe itself went wrong.
    pub void: Option<String>,
    /// How often chance alone does what the probe did.
    pub odds: Option<f64>,
    pub facts: Values,
    /// The line to show, if that is not the last site.
    pub site: Option<Place>,
    /// Only if the variant has `tells_steps`.
    pub steps: Vec<Step>,
    /// The position of the one after which it happened.
    pub step: Option<usize>,
}

/// A point of a test after which a variant that slides could happen.
#[derive(Clone, Debug, Deserialize)]
pub struct Step {
    /// None for the start of the test.
    pub site: Option<Place>,
    #[serde(default)]
    pub is_test_side: bool,
    /// What the variant needs, beside the site, to happen there.
    pub values: Values,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Listing {
    pub probe: Probe,
    /// The likeliest last.
    pub sites: Vec<Place>,
    pub variants: Vec<Variant>,
    pub void: Option<String>,
}

/// A cause that a probe has proved. The cause's reproduction has the two trials that were compared.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forced {
    /// At a smallest set of sites.
    pub forcing: Forcing,
    /// The test fails by itself, and passes under the forcing.
    pub cures: bool,
    pub site: Option<Place>,
    /// The same failure has also happened unforced.
    pub observed: bool,
    pub odds: Option<f64>,
    pub facts: Values,
    /// The message of the failure.
    pub error: String,
    pub error_at: Option<Place>,
}

impl Finding {
    /// Whether a probe has found a way in which it fails.
    pub fn was_forced(&self) -> bool {
        self.cause.iter().chain(&self.can_fail).any(|cause| cause.forced().is_some())
    }
}

impl Investigation {
    /// Without leaks, which a job that only probes does not watch.
    pub fn only_forced(&self) -> Investigation {
        let forced = self.findings.iter().filter(|finding| finding.was_forced());
        let findings = forced.map(|finding| Finding { leaks: Vec::new(), ..finding.clone() }).collect();
        Investigation { findings, complete: true, ..Investigation::default() }
    }
}

/// Which probes a job tries.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Probes {
    /// All, on the tests that are under suspicion.
    #[default]
    OnSuspects,
    /// Also these, on every test.
    Asked(Vec<Probe>),
    /// Also these, on every test, though the user did not ask for them.
    Unasked(Vec<Probe>),
    /// Only those that a test needs which never passes. A later job tries the rest.
    Later,
    None,
}
