//! Playwright's trace.zip, as one timeline. Times are the trace's monotonic milliseconds.

mod archive;
mod records;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use url::Url;

use crate::model::Place;

#[derive(Debug, Default)]
pub struct Trace {
    pub version: u64,
    /// What the test called, by start time. Hooks, fixtures and `test.step` groups are left out.
    pub steps: Vec<Step>,
    /// By start time.
    pub requests: Vec<Request>,
    pub complaints: Vec<Complaint>,
    /// When the test's body had ended.
    pub cleanup: Option<f64>,
    pub base_url: Option<Url>,
    /// The files that steps name, by the path that they had when the test ran.
    pub sources: HashMap<Utf8PathBuf, String>,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub title: String,
    /// The browser's name for the call: `click`, `goto`, `fetch`. Empty if it stayed in the test's process.
    pub call: String,
    pub is_assertion: bool,
    pub start: f64,
    /// When the element was ready, and the click or the key went to the page.
    pub acted: Option<f64>,
    /// None if it never returned.
    pub end: Option<f64>,
    pub error: Option<String>,
    pub place: Option<Place>,
    /// Its time limit, or how long it sleeps.
    pub timeout: Option<f64>,
    pub clicks: u64,
    /// The zip, its entry and the line in that.
    pub source: String,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub url: Url,
    pub kind: Resource,
    /// None without a response.
    pub status: Option<u16>,
    /// Such as `net::ERR_CONNECTION_REFUSED`.
    pub failure: Option<String>,
    pub start: f64,
    /// None if it was still open when the trace ended.
    pub end: Option<f64>,
    /// The test's own `route` answered or aborted it.
    pub is_mocked: bool,
    pub asks_to_retry: bool,
    /// The starts of the two bodies.
    pub sent: String,
    pub answer: String,
    pub source: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Document,
    /// By `fetch` or XHR, or by the test's own client.
    Data,
    Script,
    /// Images, styles, beacons and streams.
    Other,
}

/// An uncaught exception in the page, or an error on its console.
#[derive(Clone, Debug)]
pub struct Complaint {
    pub is_uncaught: bool,
    pub text: String,
    /// The script that it came from.
    pub origin: Option<Url>,
    pub time: f64,
    pub source: String,
}

impl Trace {
    pub fn read(path: &Utf8Path) -> Result<Trace> {
        records::read(archive::Archive::open(path)?, path)
    }
}

impl Request {
    pub fn label(&self) -> String {
        format!("{} {}", self.method, self.url)
    }

    pub fn is_healthy(&self) -> bool {
        self.status.is_some_and(|status| status < 400)
    }

    /// The page itself cancels requests, as when it navigates, so that is no fault.
    pub fn is_broken(&self) -> bool {
        self.status.map_or(self.failure.is_some() && !self.was_cancelled(), |status| status >= 400)
    }

    pub fn was_cancelled(&self) -> bool {
        let says = |word: &str| self.failure.as_ref().is_some_and(|text| text.to_lowercase().contains(word));
        self.status.is_none() && (says("_aborted") || says("cancel"))
    }

    /// A GraphQL query is a POST too, and writes nothing.
    pub fn is_write(&self) -> bool {
        let is_query = self.sent.contains("\"query\"") && !self.sent.contains("mutation");
        !matches!(self.method.as_str(), "GET" | "HEAD" | "OPTIONS") && !is_query
    }

    pub fn is_open_at(&self, time: f64) -> bool {
        self.start <= time && self.end.is_none_or(|end| end > time)
    }

    pub fn repeats(&self, other: &Request) -> bool {
        (&self.method, &self.url, &self.sent) == (&other.method, &other.url, &other.sent)
    }
}

/// Finds an attachment whose path is from another machine. A copy near the report outranks the path itself,
/// where a later run may have written. The attempt's folder has to match, as every trace is a `trace.zip`.
pub fn locate(report: &Utf8Path, reported: &Utf8Path) -> Option<Utf8PathBuf> {
    let folder = report.parent()?;
    let parts: Vec<_> = reported.iter().filter(|part| *part != "/").collect();
    let endings = || (0..parts.len().saturating_sub(1).max(1)).map(|start| parts[start..].join("/"));
    let below = |base: Utf8PathBuf| endings().map(move |ending| base.join(ending));
    below(folder.to_owned())
        .chain([reported.to_owned()])
        .chain(below(folder.join("..")))
        .find(|path| path.is_file())
}
