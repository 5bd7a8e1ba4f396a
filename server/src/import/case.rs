//! A JUnit `<testcase>` as it is written, before any producer's habits are read into it.

use std::time::Duration;

use anyhow::Result;
use quick_xml::events::BytesStart;

use super::seconds;

#[derive(Clone, Debug, Default)]
pub struct Attributes(Vec<(String, String)>);

impl Attributes {
    pub fn of(tag: &BytesStart) -> Result<Attributes> {
        let mut all = Vec::new();
        // The check for repeated names takes quadratic time.
        for attribute in tag.attributes().with_checks(false).take(100) {
            let attribute = attribute?;
            // Not normalized: producers put the line breaks of messages in attributes as they are.
            let value = quick_xml::escape::unescape(&attribute.value)?;
            let value = &value[..value.floor_char_boundary(super::failure::KEPT_TEXT)];
            all.push((attribute.key.local_name().as_ref().to_owned(), value.to_owned()));
        }
        Ok(Attributes(all))
    }

    pub fn add(&mut self, name: &str, value: &str) {
        if self.0.len() < 1000 {
            self.0.push((name.to_owned(), value.to_owned()));
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| key == name)
    }

    /// None for an empty value too.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn parse<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.trim().parse().ok()
    }

    pub fn time(&self) -> Option<Duration> {
        let time = self.get("time")?.trim();
        // Surefire groups thousands ("1,234.5"), and some locales write a decimal comma.
        let plain = time.replace(',', if time.contains('.') { "" } else { "." });
        seconds(plain.parse().ok()?)
    }
}

#[derive(Debug, Default)]
pub struct Suite {
    /// Counts the suites of the file.
    pub number: usize,
    pub attributes: Attributes,
    pub properties: Attributes,
}

#[derive(Debug, Default)]
pub struct Case {
    pub attributes: Attributes,
    pub properties: Attributes,
    pub marks: Vec<Mark>,
    pub output: String,
}

/// A child that tells how an attempt went.
#[derive(Debug)]
pub struct Mark {
    pub kind: MarkKind,
    pub is_error: bool,
    pub attributes: Attributes,
    pub text: String,
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MarkKind {
    Failure,
    /// Failed before a pass.
    Flaky,
    /// Failed after a first failure.
    Rerun,
    Skipped,
}

impl Mark {
    pub fn named(element: &str) -> Option<Mark> {
        let kind = match element {
            "failure" | "error" => MarkKind::Failure,
            "flakyFailure" | "flakyError" => MarkKind::Flaky,
            "rerunFailure" | "rerunError" => MarkKind::Rerun,
            "skipped" => MarkKind::Skipped,
            _ => return None,
        };
        let is_error = element.ends_with("rror");
        Some(Mark {
            kind,
            is_error,
            attributes: Attributes::default(),
            text: String::new(),
            output: String::new(),
        })
    }
}
