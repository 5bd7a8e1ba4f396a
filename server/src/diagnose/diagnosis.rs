//! A diagnosis, as the JSON report has it. Scripts depend on these names.

use camino::Utf8PathBuf;
use serde::Serialize;

use super::{Class, Confidence};

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// What [`super::product_fault`] looks for.
    #[serde(skip)]
    pub(super) key: String,
    pub file: Utf8PathBuf,
    pub name: String,
    pub classification: Class,
    pub confidence: Confidence,
    pub determinism: Determinism,
    pub evidence: Vec<Evidence>,
    pub also_possible: Vec<Class>,
    pub probe: Option<String>,
    pub fix: Fix,
    pub owner: String,
    pub harm: Option<String>,
    pub quarantine_recommended: bool,
    pub times_diagnosed: usize,
}

#[derive(Debug, Serialize)]
pub struct Determinism {
    pub failures: usize,
    pub runs: usize,
    pub commit: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Evidence {
    pub signal: &'static str,
    pub source: String,
    pub detail: String,
}

#[derive(Debug, Serialize)]
pub struct Fix {
    pub summary: String,
    pub diff: Option<String>,
    pub verified: bool,
}
