//! `.deflake/diagnoses.json`: each test's latest class, which keeps product faults out of quarantine.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use camino::Utf8Path;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Class;
use crate::model::test_key;
use crate::project::Project;

const FILE_NAME: &str = "diagnoses.json";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Memory {
    version: u64,
    tests: BTreeMap<String, Record>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    class: Class,
    harm: Option<String>,
    commit: Option<String>,
    at: Timestamp,
}

/// If the test's latest diagnosis is PRODUCT, a sentence that says so, with the harm to users.
/// `file` and `name` are as history has them.
pub fn product_fault(project: &Project, file: &Utf8Path, name: &str) -> Result<Option<String>> {
    let record = load(project)?.tests.remove(&test_key(file, name, 1));
    Ok(record.filter(|record| record.class == Class::Product).map(|record| {
        format!(
            "{name} is diagnosed PRODUCT, and quarantine would hide the fault. {}",
            record.harm.unwrap_or_default()
        )
    }))
}

fn load(project: &Project) -> Result<Memory> {
    let path = project.data_path().join(FILE_NAME);
    if !path.exists() {
        return Ok(Memory { version: VERSION, tests: BTreeMap::new() });
    }
    let damaged = || format!("{path} is damaged; delete it and run `deflake diagnose` again");
    let stored: serde_json::Value = serde_json::from_str(&crate::text::read(&path)?).with_context(damaged)?;
    ensure!(stored["version"].as_u64() <= Some(VERSION), "{path} was written by a newer deflake");
    serde_json::from_value(stored).with_context(damaged)
}
