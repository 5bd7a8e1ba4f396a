//! `jest --json`, which Vitest writes too.

use serde::Deserialize;

use super::junit::ATTEMPT_LIMIT;
use super::{About, Attempt, Producer, Status, Test, failure, path, seconds};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct File {
    name: String,
    status: Option<String>,
    message: Option<String>,
    assertion_results: Vec<Assertion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Assertion {
    full_name: String,
    status: String,
    duration: Option<f64>,
    location: Option<Location>,
    invocations: Option<usize>,
    failure_messages: Option<Vec<String>>,
    /// One for each error, and an attempt can have several.
    retry_reasons: Option<Vec<serde_json::Value>>,
}

#[derive(Deserialize)]
struct Location {
    line: u32,
}

impl File {
    pub fn failed(&self) -> bool {
        self.status.as_deref() == Some("failed") || self.has_failed_test()
    }

    fn has_failed_test(&self) -> bool {
        self.assertion_results.iter().any(|test| test.status == "failed")
    }
}

pub fn tests(file: File, about: &mut About) -> impl Iterator<Item = Test> + use<> {
    let message = file.message.as_deref().unwrap_or_default();
    if file.failed() && (!file.has_failed_test() || message.contains("Test suite failed to run")) {
        about.load_error(Some(&file.name), message);
    }
    if file.assertion_results.iter().any(|test| test.invocations.is_none()) {
        about.note("this report does not count invocations: any retries are lost");
    }
    let path = path(&file.name);
    file.assertion_results.into_iter().map(move |test| Test {
        producer: Producer::Jest,
        file: Some(path.clone()),
        line: test.location.as_ref().map(|location| location.line),
        name: test.full_name.trim().to_owned(),
        attempts: attempts(&test),
        ..Test::default()
    })
}

fn attempts(test: &Assertion) -> Vec<Attempt> {
    let failed = |errors: &[&str]| failure::attempt(Status::Fail, "", "", &errors.join("\n\n"));
    let errors: Vec<_> = test.failure_messages.iter().flatten().map(String::as_str).collect();
    let last = match test.status.as_str() {
        "passed" => Attempt::of(Status::Pass),
        "failed" => failed(&errors),
        _ => return vec![Attempt::of(Status::Skip)],
    };
    let retries = test.invocations.unwrap_or(1).clamp(1, ATTEMPT_LIMIT) - 1;
    let reasons: Vec<_> = test.retry_reasons.iter().flatten().filter_map(|reason| reason.as_str()).collect();
    let mut all = Vec::new();
    if retries > 0 && !reasons.is_empty() {
        all.extend(reasons.chunks(reasons.len().div_ceil(retries)).map(failed));
    }
    all.resize_with(retries, failure::overwritten);
    all.push(Attempt { duration: test.duration.and_then(|ms| seconds(ms / 1000.0)), ..last });
    all
}
