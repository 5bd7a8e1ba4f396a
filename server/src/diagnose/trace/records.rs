//! The JSON lines inside a trace, in formats 8 and 10.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use camino::Utf8Path;
use indexmap::IndexMap;
use serde_json::Value;
use url::Url;

use super::archive::Archive;
use super::{Complaint, Request, Resource, Step, Trace};
use crate::model::Place;

const RECORD_LIMIT: usize = 50_000;
const TEXT_BYTES: usize = 1024;
/// Bodies are kept for this many of the last requests for pages and data.
const BODIES: usize = 200;
const BODY_BYTES: u64 = 32 << 10;
const SOURCES: usize = 20;
const SOURCE_BYTES: u64 = 512 << 10;

#[derive(Default)]
struct Reading {
    trace: Trace,
    /// The runner and the browser each record a call, and both halves end up in one step.
    steps: IndexMap<String, Step>,
    step_of_call: HashMap<String, String>,
    /// Each with the entries that hold what was sent and what was answered.
    requests: Vec<(Request, [Option<String>; 2])>,
}

pub fn read(mut archive: Archive, path: &Utf8Path) -> Result<Trace> {
    let names = archive.names();
    let mut logs: Vec<_> =
        names.iter().filter(|name| name.ends_with(".trace") || name.ends_with(".network")).collect();
    logs.sort_by_key(|name| *name != "test.trace");
    let mut reading = Reading::default();
    for name in logs {
        archive.lines(name, |number, line| {
            let is_picture = [&br#"{"type":"frame-snapshot""#[..], br#"{"type":"screencast-frame""#];
            if !line.trim_ascii().is_empty() && !is_picture.iter().any(|start| line.starts_with(start)) {
                reading.add(&serde_json::from_slice(line)?, format!("{path}, {name}:{number}"));
            }
            let held = reading.step_of_call.len() + reading.requests.len() + reading.trace.complaints.len();
            ensure!(held <= RECORD_LIMIT, "it has more than the limit of 50,000 calls, requests and errors");
            Ok(())
        })?;
    }
    let Reading { mut trace, steps, mut requests, .. } = reading;
    ensure!(trace.version > 0, "it is not a trace of Playwright's");
    trace.steps = steps.into_values().filter(|step| step.call != "newPage").collect();
    trace.steps.sort_by(|a, b| a.start.total_cmp(&b.start));
    trace.complaints.sort_by(|a, b| a.time.total_cmp(&b.time));
    requests.sort_by(|a, b| a.0.start.total_cmp(&b.0.start));
    let readable =
        requests.iter_mut().rev().filter(|it| matches!(it.0.kind, Resource::Data | Resource::Document));
    for (request, entries) in readable.take(BODIES) {
        for (body, entry) in [&mut request.sent, &mut request.answer].into_iter().zip(entries) {
            body.extend(entry.as_ref().and_then(|entry| archive.head(entry, BODY_BYTES)));
        }
    }
    trace.requests = requests.into_iter().map(|(request, _)| request).collect();
    end_failed_fetches(&mut trace);
    trace.sources = sources(&mut archive, &names, &trace.steps);
    Ok(trace)
}

/// When the test's own client fails, the network log shows an open request, and only the step has the error.
fn end_failed_fetches(trace: &mut Trace) {
    for step in trace.steps.iter().filter(|step| step.call == "fetch") {
        let Some((error, end)) = step.error.as_ref().zip(step.end) else { continue };
        let first = trace.requests.partition_point(|request| request.start < step.start);
        let mut during = trace.requests[first..].iter_mut().take_while(|request| request.start <= end);
        if let Some(request) = during.find(|request| request.end.is_none()) {
            (request.failure, request.end) = (error.lines().next().map(String::from), Some(end));
        }
    }
}

/// An entry is named by a hash of a path that a repacked zip may no longer have. So a file is
/// recognized by its text: the one in which the most steps find a call at their line.
fn sources(archive: &mut Archive, names: &[String], steps: &[Step]) -> HashMap<camino::Utf8PathBuf, String> {
    let entries = names.iter().filter(|name| name.starts_with("src/") || name.starts_with("resources/src@"));
    let texts: Vec<_> = entries.take(SOURCES).filter_map(|name| archive.head(name, SOURCE_BYTES)).collect();
    let files: indexmap::IndexSet<_> =
        steps.iter().filter_map(|step| Some(&step.place.as_ref()?.file)).collect();
    let text_of = |file: &camino::Utf8PathBuf| {
        let fit = |text: &&String| {
            let lines: Vec<_> = text.lines().collect();
            let is_at_its_line = |step: &&Step| {
                let place = step.place.as_ref().filter(|place| place.file == *file);
                let line = place.and_then(|place| lines.get(place.line.checked_sub(1)? as usize));
                let word = if step.is_assertion { "expect" } else { &step.call };
                !word.is_empty() && line.is_some_and(|line| line.contains(word))
            };
            steps.iter().filter(is_at_its_line).count()
        };
        let best = texts.iter().max_by_key(fit).filter(|text| texts.len() == 1 || fit(text) > 0)?;
        Some((file.clone(), best.clone()))
    };
    files.into_iter().take(SOURCES).filter_map(text_of).collect()
}

impl Reading {
    fn add(&mut self, record: &Value, source: String) {
        let time = record["time"].as_f64().unwrap_or_default();
        match (record["type"].as_str().unwrap_or_default(), record["method"].as_str()) {
            ("context-options", _) => {
                self.trace.version = record["version"].as_u64().unwrap_or(self.trace.version);
                self.trace.base_url = url(&record["options"]["baseURL"]).or(self.trace.base_url.take());
            }
            ("before", _) => self.begin(record, source),
            ("after", _) => {
                if let Some(step) = self.step(record) {
                    step.end = step.end.or(record["endTime"].as_f64());
                    let error = &record["error"];
                    step.error =
                        step.error.take().or_else(|| error.is_object().then(|| text(&error["message"])));
                }
            }
            ("log", _) if text(&record["message"]).contains("performing ") => {
                if let Some(step) = self.step(record) {
                    step.acted = Some(time);
                }
            }
            ("console", _) if record["messageType"] == "error" => self.trace.complaints.push(Complaint {
                is_uncaught: false,
                text: text(&record["text"]),
                origin: url(&record["location"]["url"]),
                time,
                source,
            }),
            ("event", Some("pageError")) => {
                let (thrown, error) = (&record["params"]["error"], &record["params"]["error"]["error"]);
                let stack = text(&error["stack"]);
                let frames = stack.lines().filter(|line| line.trim_start().starts_with("at "));
                let origin =
                    frames.flat_map(|frame| frame.split([' ', '(', ')'])).find(|it| it.starts_with("http"));
                let words = [text(&error["name"]), text(&error["message"]), text(&thrown["value"]["s"])];
                self.trace.complaints.push(Complaint {
                    is_uncaught: true,
                    text: words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(": "),
                    origin: origin.and_then(|origin| origin.parse().ok()),
                    time,
                    source,
                });
            }
            ("resource-snapshot", _) => self.requests.extend(request(&record["snapshot"], source)),
            _ => {}
        }
    }

    fn begin(&mut self, record: &Value, source: String) {
        let (method, title) = (text(&record["method"]), text(&record["title"]));
        let start = record["startTime"].as_f64().unwrap_or_default();
        let is_runner = record["class"] == "Test";
        if is_runner && title == "After Hooks" {
            self.trace.cleanup = Some(start);
        }
        if is_runner && !matches!(method.as_str(), "pw:api" | "expect") {
            return;
        }
        let call = text(&record["callId"]);
        let id = Some(text(&record["stepId"])).filter(|id| !id.is_empty()).unwrap_or_else(|| call.clone());
        self.step_of_call.insert(call, id.clone());
        let frame = &record["stack"][0];
        let line = frame["line"].as_u64().and_then(|line| line.try_into().ok());
        let step = self.steps.entry(id).or_insert_with(|| Step {
            title: format!(
                "{} {}",
                if title.is_empty() { &method } else { &title },
                text(&record["subtitle"])
            )
            .trim()
            .into(),
            is_assertion: method == "expect",
            start,
            place: line.map(|line| Place { file: text(&frame["file"]).replace('\\', "/").into(), line }),
            source,
            ..Step::default()
        });
        if !is_runner && step.call.is_empty() {
            let params = &record["params"];
            step.timeout =
                params["waitTimeout"].as_f64().or(params["timeout"].as_f64()).filter(|&it| it > 0.0);
            step.clicks = params["clickCount"].as_u64().unwrap_or(if method == "dblclick" { 2 } else { 1 });
            step.call = method;
        }
    }

    fn step(&mut self, record: &Value) -> Option<&mut Step> {
        self.steps.get_mut(self.step_of_call.get(record["callId"].as_str()?)?)
    }
}

/// From a HAR entry.
fn request(entry: &Value, source: String) -> Option<(Request, [Option<String>; 2])> {
    let (asked, response) = (&entry["request"], &entry["response"]);
    let start = entry["_monotonicTime"].as_f64()?;
    let status =
        response["status"].as_u64().and_then(|status| status.try_into().ok()).filter(|&it| it >= 100);
    let failure = Some(text(&response["_failureText"])).filter(|text| !text.is_empty());
    let duration = entry["time"].as_f64().unwrap_or_default().max(0.0);
    let request = Request {
        method: text(&asked["method"]),
        url: url(&asked["url"]).filter(|url| url.scheme().starts_with("http"))?,
        kind: resource(entry),
        end: (status.is_some() || failure.is_some()).then_some(start + duration),
        is_mocked: entry["_wasFulfilled"] == true || entry["_wasAborted"] == true,
        asks_to_retry: header(response, "retry-after").is_some(),
        sent: text(&asked["postData"]["text"]),
        answer: String::new(),
        status,
        failure,
        start,
        source,
    };
    let body = |content: &Value| {
        let in_format_8 = || Some(format!("resources/{}", clipped(content["_sha1"].as_str()?)));
        content["_file"].as_str().map(|name| clipped(name).to_owned()).or_else(in_format_8)
    };
    Some((request, [body(&asked["postData"]), body(&response["content"])]))
}

/// Format 8 does not say what a request was for, so its headers and its name have to.
fn resource(entry: &Value) -> Resource {
    let accept = header(&entry["request"], "accept").unwrap_or_default();
    let stated = entry["_resourceType"].as_str().or_else(|| header(&entry["request"], "sec-fetch-dest"));
    let address = url(&entry["request"]["url"]);
    let extension = address.as_ref().and_then(|url| Utf8Path::new(url.path()).extension());
    let media = text(&entry["response"]["content"]["mimeType"]);
    match (stated, extension) {
        _ if accept.contains("event-stream") || media.contains("event-stream") => Resource::Other,
        (Some("document"), _) => Resource::Document,
        (Some("fetch" | "xhr" | "empty"), _) => Resource::Data,
        (Some("script"), _) | (None, Some("js" | "mjs")) => Resource::Script,
        (Some(_), _) => Resource::Other,
        (None, Some("css" | "png" | "jpg" | "jpeg" | "gif" | "webp" | "svg" | "ico" | "woff" | "woff2")) => {
            Resource::Other
        }
        _ if accept.starts_with("image/") => Resource::Other,
        _ if accept.starts_with("text/html")
            || header(&entry["request"], "upgrade-insecure-requests").is_some() =>
        {
            Resource::Document
        }
        _ => Resource::Data,
    }
}

fn header<'a>(message: &'a Value, name: &str) -> Option<&'a str> {
    let is_named = |header: &&Value| header["name"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(name));
    message["headers"].as_array()?.iter().find(is_named)?["value"].as_str()
}

fn url(value: &Value) -> Option<Url> {
    let mut url: Url = clipped(value.as_str()?).parse().ok()?;
    // A diagnosis gets pasted into tickets.
    let _ = url.set_password(None);
    Some(url)
}

fn text(value: &Value) -> String {
    anstream::adapter::strip_str(clipped(value.as_str().unwrap_or_default())).to_string()
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(TEXT_BYTES)]
}
