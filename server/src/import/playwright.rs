//! Playwright's JSON report.

use std::time::Duration;

use anyhow::Result;
use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::Deserialize;

use super::{About, Attachment, Attempt, FailureClass, Producer, Sink, Status, Test, failure, path, seconds};
use crate::model::Place;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    pub root_dir: Option<Utf8PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub start_time: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct Suite {
    title: String,
    file: String,
    #[serde(default)]
    specs: Vec<Spec>,
    #[serde(default)]
    suites: Vec<Suite>,
}

#[derive(Deserialize)]
struct Spec {
    title: String,
    file: String,
    line: Option<u32>,
    tests: Vec<InProject>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InProject {
    timeout: Option<f64>,
    expected_status: String,
    #[serde(default)]
    project_name: String,
    results: Vec<Run>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Run {
    status: Option<String>,
    duration: Option<f64>,
    start_time: Option<Timestamp>,

    parallel_index: Option<i64>,
    error: Option<Error>,
    #[serde(default)]
    errors: Vec<Error>,
    #[serde(default)]
    attachments: Vec<File>,
}

#[derive(Deserialize)]
pub struct Error {
    #[serde(default, alias = "value")]
    message: String,
    location: Option<Location>,
}

#[derive(Deserialize)]
struct Location {
    file: String,
    line: u32,
}

#[derive(Deserialize)]
struct File {
    name: String,
    path: Option<String>,
}

impl Error {
    pub fn outside_of_tests(&self, about: &mut About) {
        about.load_error(self.location.as_ref().map(|location| location.file.as_str()), &self.message);
    }
}

/// The project is part of the name: a test that passes in one browser and fails in another is not flaky.
pub fn name(titles: &str, project: &str) -> String {
    if project.is_empty() { titles.to_owned() } else { format!("{titles} [{project}]") }
}

pub fn file(suite: Suite, about: &mut About, sink: Sink) -> Result<()> {
    group(&suite, &path(&suite.file), "", about, sink)
}

fn group(suite: &Suite, file: &Utf8PathBuf, prefix: &str, about: &mut About, sink: Sink) -> Result<()> {
    for spec in &suite.specs {
        for test in &spec.tests {
            let stopped = |run: &Run| run.status.as_deref() == Some("interrupted");
            if test.results.last().map_or(test.expected_status != "skipped", stopped) {
                about.load_error(Some(file.as_str()), "the run was stopped before these tests ended");
            }
            let mut attempts: Vec<_> =
                test.results.iter().map(|run| attempt(run, &test.expected_status)).collect();
            if attempts.is_empty() {
                attempts.push(Attempt::of(Status::Skip));
            }
            sink(Test {
                producer: Producer::Playwright,
                file: Some(file.clone()),
                line: spec.line.filter(|_| path(&spec.file) == *file),
                name: name(&format!("{prefix}{}", spec.title), &test.project_name),
                timeout: test.timeout.and_then(milliseconds).filter(|limit| !limit.is_zero()),
                attempts,
                ..Test::default()
            })?;
        }
    }
    suite.suites.iter().try_for_each(|inner| match inner.title.as_str() {
        "" => group(inner, file, prefix, about, sink),
        title => group(inner, file, &format!("{prefix}{title} › "), about, sink),
    })
}

fn attempt(run: &Run, expected: &str) -> Attempt {
    let errors = || run.error.iter().chain(&run.errors);
    let judged = match run.status.as_deref().unwrap_or("skipped") {
        "skipped" | "interrupted" => Attempt::of(Status::Skip),
        status if status == expected => Attempt::of(Status::Pass),
        "passed" => failure::attempt(Status::Fail, "", "Expected to fail, but passed.", ""),
        status => {
            let message = errors().next().map_or("", |error| &error.message);
            let text: Vec<_> = run.errors.iter().map(|error| error.message.as_str()).collect();
            let mut failed = failure::attempt(Status::Fail, "", message, &text.join("\n\n"));
            if status == "timedOut" {
                failed.failure_class = Some(FailureClass::Timeout);
            }
            let location = errors().find_map(|error| error.location.as_ref());
            failed.place = location.map(|at| Place { file: path(&at.file), line: at.line }).or(failed.place);
            failed
        }
    };
    let saved = |file: &File| Some(Attachment { name: file.name.clone(), path: path(file.path.as_ref()?) });
    Attempt {
        duration: run.duration.and_then(milliseconds),
        started: run.start_time,
        worker: run.parallel_index.filter(|&index| index >= 0).map(|index| index.to_string()),

        attachments: run.attachments.iter().filter_map(saved).collect(),
        ..judged
    }
}

fn milliseconds(count: f64) -> Option<Duration> {
    seconds(count / 1000.0)
}
