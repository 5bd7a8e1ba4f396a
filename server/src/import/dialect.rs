//! What each producer means by its JUnit: who wrote a case, which test it is, and which attempts it holds.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;

use super::case::{Attributes, Case, Mark, MarkKind, Suite};
use super::junit::ATTEMPT_LIMIT;
use super::{About, Attachment, Attempt, Producer, Status, Test, failure, path, pytest, rspec};
use crate::model::Framework;

static GO_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^((Test|Example|Fuzz|Benchmark)\S*|\[(build|setup) failed\])$").unwrap());
static GO_BANNER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\s*(=== [A-Z]+|--- FAIL:) .*\n?").unwrap());
static SCRIPT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\.[cm]?[jt]sx?$").unwrap());
static RETRY_HEADING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^\s*Retry #\d+ ─+\s*$").unwrap());
static ATTACHMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[\[ATTACHMENT\|(.+?)\]\]").unwrap());
static RETRY_FOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"-retry(\d+)[/\\]").unwrap());

/// None for a case that stands for a file which did not load.
pub fn read(root: &Attributes, suite: &Suite, case: &Case, about: &mut About) -> Result<Option<Test>> {
    let producer = recognize(root, suite, case);
    let (class, name) = (case.attributes.text("classname"), case.attributes.text("name"));
    ensure!(case.attributes.has("name") || !class.is_empty(), "a <testcase> has no name");
    if about.producer == Producer::Unknown {
        about.producer = producer;
    }
    if about.host.is_none() && producer != Producer::Playwright {
        about.host = suite.attributes.get("hostname").map(str::to_owned);
    }
    let complaint = || case.marks.first().map_or("", |mark| &mark.text);
    let collection_failed =
        case.marks.iter().any(|mark| mark.attributes.text("message") == "collection failure");
    if class == "Test suite failed to run" || collection_failed || (class, name) == ("pytest", "internal") {
        about.load_error(Some(case.attributes.get("file").unwrap_or(name)), complaint());
        return Ok(None);
    }
    let mut test = identify(producer, suite, case);
    test.attempts = attempts(producer, case);
    let failed = test.attempts.iter().any(|attempt| attempt.status.is_failure());
    let is_package = producer == Producer::Go && (class.is_empty() || name.starts_with('['));
    let is_outside = producer == Producer::Deflake && name == crate::model::OUTSIDE_OF_TESTS;
    if failed && (is_package || is_outside) {
        about.load_error(suite.attributes.get("name"), complaint());
    }
    if let Some(note) = lost_retries(producer, case, &test) {
        about.note(note);
    }
    Ok((!is_outside).then_some(test))
}

fn recognize(root: &Attributes, suite: &Suite, case: &Case) -> Producer {
    let (class, name, file) =
        (case.attributes.text("classname"), case.attributes.text("name"), case.attributes.text("file"));
    let (root_name, suite_name) = (root.text("name"), suite.attributes.text("name"));
    let counts_assertions = case.attributes.has("assertions") && !file.ends_with(".php");
    if root_name == "deflake" {
        Producer::Deflake
    } else if root_name == "pytest tests" || suite_name == "pytest" {
        Producer::Pytest
    } else if root_name == "nextest-run" || root.has("uuid") {
        Producer::Nextest
    } else if root_name == "jest tests" || (class == name && name.contains(' ')) {
        Producer::Jest
    } else if name.starts_with("test_") && (counts_assertions || file.ends_with(".rb")) {
        Producer::Minitest
    } else if suite_name.starts_with("rspec") || file.ends_with("_spec.rb") {
        Producer::Rspec
    } else if root.has("id") && class == suite_name && SCRIPT.is_match(class) {
        Producer::Playwright
    } else if suite.attributes.text("noNamespaceSchemaLocation").contains("surefire") {
        Producer::Surefire
    } else if suite.properties.has("go.version")
        || (class == suite_name && suite.attributes.has("id") && GO_NAME.is_match(name))
    {
        Producer::Go
    } else {
        Producer::Unknown
    }
}

fn identify(producer: Producer, suite: &Suite, case: &Case) -> Test {
    let (class, name) = (case.attributes.text("classname"), case.attributes.text("name"));
    let class_or_suite = case.attributes.get("classname").unwrap_or(suite.attributes.text("name"));
    let file =
        case.attributes.get("file").or(suite.attributes.get("filepath")).or(suite.attributes.get("file"));
    let line = case.attributes.parse("line").or(case.attributes.parse("lineno")).filter(|&line| line > 0);
    let mut test = Test { producer, file: file.map(path), line, name: name.to_owned(), ..Test::default() };
    match producer {
        Producer::Rspec => test.framework = Some(Framework::Rspec),
        Producer::Minitest => {
            test.framework = Some(Framework::Minitest);
            // Old reporters name the result's class in place of the test's.
            if !matches!(class_or_suite, "" | "Minitest::Result") {
                test.name = format!("{class_or_suite}#{name}");
                test.id = Some(test.name.clone());
            }
        }
        Producer::Deflake => {
            test.id = case.properties.get("id").map(str::to_owned);
            let is_rspec = |id: &String| rspec::file_of_id(id).is_some();
            test.framework =
                test.id.as_ref().map(|id| if is_rspec(id) { Framework::Rspec } else { Framework::Minitest });
        }
        Producer::Pytest => pytest::identify(case, &mut test),
        Producer::Playwright => {
            test.file = Some(path(class));
            test.name = super::playwright::name(name, suite.attributes.text("hostname"));
        }
        Producer::Surefire => test.name = format!("{class_or_suite}#{name}"),
        Producer::Go => test.name = format!("{class_or_suite}.{name}"),
        Producer::Nextest => test.name = format!("{class_or_suite} {name}"),
        Producer::Jest if name.contains(class) => test.name = name.trim().to_owned(),
        // Vitest, and Jest with a common template.
        Producer::Jest | Producer::Unknown if SCRIPT.is_match(class) && class.contains('/') => {
            test.file = Some(path(class));
        }
        Producer::Jest | Producer::Unknown => {
            if !name.ends_with(class) {
                test.name = format!("{class} {name}");
            }
        }
    }
    test
}

fn attempts(producer: Producer, case: &Case) -> Vec<Attempt> {
    let marks = |kind| case.marks.iter().filter(move |mark| mark.kind == kind);
    // nextest adds such a failure to an attempt that passed.
    let own: Vec<_> =
        marks(MarkKind::Failure).filter(|mark| mark.attributes.text("type") != "flaky failure").collect();
    let skipped = marks(MarkKind::Skipped).next().is_some()
        || matches!(case.attributes.text("status"), "skipped" | "notrun" | "disabled");
    let mut main = match own.as_slice() {
        [] if skipped => Attempt::of(Status::Skip),
        [] => Attempt::of(Status::Pass),
        own => failed(producer, own),
    };
    main.duration = case.attributes.time();
    let invocations = case.properties.parse::<usize>("invocations").unwrap_or(1).min(ATTEMPT_LIMIT);

    let mut all: Vec<_> = marks(MarkKind::Flaky).map(|mark| failed(producer, &[mark])).collect();
    if all.is_empty() && producer == Producer::Jest && !skipped {
        all.resize_with(invocations.saturating_sub(1), failure::overwritten);
    }
    let reruns: Vec<_> = marks(MarkKind::Rerun).map(|mark| failed(producer, &[mark])).collect();
    if producer == Producer::Playwright && all.is_empty() && reruns.is_empty() {
        all.extend(split_retries(main));
    } else {
        all.push(main);
        all.extend(reruns);
    }
    attach(case, &mut all);
    all
}

/// Several marks can be one attempt, as when a test and its teardown both fail.
fn failed(producer: Producer, marks: &[&Mark]) -> Attempt {
    let first = marks[0];
    let text = marks.iter().map(|mark| mark.text.trim()).collect::<Vec<_>>().join("\n\n");
    let (mut error_type, mut message) = (first.attributes.text("type"), first.attributes.text("message"));
    let without_banners;
    match producer {
        // Its type is the test's name, and its message is cut to one line.
        Producer::Minitest => {
            error_type = "";
            message = text.split_once("]:\n").map_or(message, |(_, whole)| whole);
        }
        // Its message is always "Failed".
        Producer::Go if !text.is_empty() => {
            without_banners = GO_BANNER.replace_all(&text, "");
            message = &without_banners;
        }
        // Older versions give the test's title as the message, and again as the text's first line.
        Producer::Playwright if error_type == "FAILURE" => {
            error_type = "";
            let mut lines = text.lines().skip(1).map(str::trim);
            message = lines.find(|line| !line.is_empty()).unwrap_or(message);
        }
        // Its message holds a thread's id, and not what the panic said.
        Producer::Nextest if message.contains("panicked at") => {
            let said = text.split_once('\n').map_or(message, |(_, rest)| rest);
            message = said.split("\nnote: run with").next().unwrap_or(said);
        }
        _ => {}
    }
    let status = if first.is_error { Status::Error } else { Status::Fail };
    Attempt {
        duration: first.attributes.time(),
        started: first.attributes.parse("timestamp"),
        ..failure::attempt(status, error_type, message, &text)
    }
}

/// By default Playwright writes the retries of a lasting failure into its text, under headings.
fn split_retries(whole: Attempt) -> Vec<Attempt> {
    let parts: Vec<_> = RETRY_HEADING.split(&whole.text).collect();
    if parts.len() == 1 {
        return vec![whole];
    }
    let duration = whole.duration.map(|sum| sum / parts.len() as u32);
    let part = |(index, text): (usize, &&str)| {
        let message =
            if index == 0 { &whole.message } else { text.trim().lines().next().unwrap_or_default() };
        Attempt { duration, ..failure::attempt(whole.status, &whole.error_type, message, text) }
    };
    parts.iter().enumerate().map(part).collect()
}

/// An attachment's folder tells which retry made it.
fn attach(case: &Case, attempts: &mut [Attempt]) {
    let outputs = case.marks.iter().map(|mark| &mark.output).chain([&case.output]);
    for found in outputs.flat_map(|output| ATTACHMENT.captures_iter(output)) {
        let retry = RETRY_FOLDER.captures(&found[1]).and_then(|folder| folder[1].parse().ok()).unwrap_or(0);
        let path = path(&found[1]);
        let known = &mut attempts[usize::min(retry, attempts.len() - 1)].attachments;
        if !known.iter().any(|attachment| attachment.path == path) {
            known.push(Attachment { name: path.file_stem().unwrap_or_default().to_owned(), path });
        }
    }
}

fn lost_retries(producer: Producer, case: &Case, test: &Test) -> Option<&'static str> {
    let shows_retries = case.marks.iter().any(|mark| matches!(mark.kind, MarkKind::Flaky | MarkKind::Rerun));
    let passed = test.attempts[0].status == Status::Pass;
    match producer {
        Producer::Rspec => Some(rspec::LOST_RETRIES),
        Producer::Minitest => Some("Minitest's JUnit holds only a test's last attempt: any retries are lost"),
        Producer::Jest if !case.properties.has("invocations") => Some(
            "jest-junit holds only a test's last attempt: any retries are lost. `jest --json` keeps them",
        ),
        Producer::Pytest => Some(
            "pytest's JUnit has no messages for attempts that were rerun, \
             and with older pytest-rerunfailures those retries are lost altogether",
        ),
        Producer::Playwright if !shows_retries && (passed || test.attempts.len() > 1) => Some(
            "Playwright's JUnit shows a flaky test as a pass unless `includeRetries` is set: \
             those retries are lost. Its JSON report keeps them",
        ),
        _ => None,
    }
}
