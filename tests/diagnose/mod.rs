//! `deflake diagnose`.

mod ledger;
mod patches;
mod playwright;
mod records;
mod ruby;

use serde_json::Value;

use crate::support::{Ran, Sandbox};

const FAULTS: &str = "tests/fixtures/playwright-faults";

fn diagnose(project: &Sandbox, arguments: &[&str]) -> Ran {
    project.deflake(&[&["diagnose", "--format", "json"], arguments].concat()).exits(0)
}

/// The evidence of one kind.
#[track_caller]
fn cited<'a>(diagnosis: &'a Value, signal: &str) -> &'a Value {
    let found = diagnosis["evidence"].as_array().unwrap().iter().find(|it| it["signal"] == signal);
    found.unwrap_or_else(|| panic!("no {signal} in {diagnosis:#}"))
}

#[track_caller]
fn apply(project: &Sandbox, diagnosis: &Value) {
    project.write("fix.patch", diagnosis["fix"]["diff"].as_str().unwrap_or_else(|| panic!("{diagnosis:#}")));
    project.git(&["apply", "fix.patch"]);
}
