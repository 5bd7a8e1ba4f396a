//! The front ends' way in: joins a project, a runner and the engine.

mod request;

use anyhow::{Result, bail};
use camino::Utf8PathBuf;

pub use request::*;

use crate::model::{Cancel, Event, Framework, Investigation, Outcome, TestRef, Trial};
use crate::project::{Project, Target};

/// Who is waiting for a job, and can stop it.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub cancel: &'a Cancel,
    pub listen: &'a (dyn Fn(Event) + Sync),
}

/// Booted workers that outlive a job, for the next one. Dropping this stops them.
#[derive(Default)]
pub struct WarmWorkers {}

/// Blocks until done. An error means that the tests could not run, and is worded for the user.
/// A cancel is no error: the investigation is then incomplete.
pub fn investigate(
    project: &Project,
    request: &Request,
    caller: Caller,
    warm: &WarmWorkers,
) -> Result<Investigation> {
    let _ = (project, request, caller, warm);
    bail!("the engine is not built yet")
}

/// The test files of one framework, ready for plain runs with no investigation.
pub struct Suite<'a> {
    pub framework: Framework,
    /// Sorted, from the project's root.
    pub files: Vec<Utf8PathBuf>,
    caller: Caller<'a>,
}

impl<'a> Suite<'a> {
    /// One suite for each framework among the targets. With no targets, `test/` and `spec/`.
    pub fn open(
        project: &Project,
        targets: &[Target],
        settings: &Settings,
        caller: Caller<'a>,
    ) -> Result<Vec<Self>> {
        let _ = (project, targets, settings, caller);
        bail!("the engine is not built yet")
    }

    /// Loads the files and lists the tests that a run would have, running none. A load error is an error.
    pub fn list(&self) -> Result<Vec<TestRef>> {
        bail!("the engine is not built yet")
    }

    /// The tests on the targets' lines, by the framework's own focus logic. A line without one is an error.
    pub fn focus(&self) -> Result<Vec<TestRef>> {
        bail!("the engine is not built yet")
    }

    /// An error means that Ruby could not start, or a cancel. Load errors are in the outcome.
    pub fn run(&self, trial: &Trial) -> Result<Outcome> {
        let _ = trial;
        bail!("the engine is not built yet")
    }
}
