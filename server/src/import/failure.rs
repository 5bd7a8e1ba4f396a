//! A failed attempt from its texts: what it said, where, and of which class it is.

use std::sync::LazyLock;

use regex::Regex;

use super::{Attempt, FailureClass, Status, path};
use crate::model::Place;

/// How much of one message or backtrace is kept.
pub const KEPT_TEXT: usize = 64 * 1024;

static TEARDOWN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"failed on teardown|in [`'](\S+#)?(after_|before_)?teardown'|Failure/Error: after\b|\.tearDown\(|"after(Each|All)" hook|Tearing down|(?m)^\s*> *\d+ \|\s*(test\.)?after(Each|All)\("#,
    )
    .unwrap()
});
static TIMEOUT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)timed? ?out(::)?(error|exception)|timed out|exceeded timeout|timeout (of )?\d+ ?ms exceeded|execution expired|^Failed: Timeout|^test timeout|ReadTimeout|OpenTimeout")
        .unwrap()
});
static ASSERTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)assert|expect|comparisonfailure|^test failure|^failure$").unwrap());
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:^|[\s(\[])([^\s()\[\]:]+\.(?:rb|py|[cm]?[jt]sx?|rs|go|java|kt)):(\d+)").unwrap()
});
const LIBRARY_FOLDERS: [&str; 6] =
    ["/gems/", "/lib/ruby/", "node_modules/", "site-packages/", "/rustc/", "/usr/lib/"];

/// With no `message`, the text up to its backtrace stands for it.
pub fn attempt(status: Status, error_type: &str, message: &str, text: &str) -> Attempt {
    let text = clean(text);
    let message = match clean(message) {
        message if message.is_empty() => head(&text),
        message => message,
    };
    let asserted =
        if error_type.is_empty() { status == Status::Fail } else { ASSERTION.is_match(error_type) };
    let failure_class = if TEARDOWN.is_match(&message) || TEARDOWN.is_match(&text) {
        Some(FailureClass::Teardown)
    } else if names_timeout(error_type) || names_timeout(message.lines().next().unwrap_or_default()) {
        Some(FailureClass::Timeout)
    } else {
        asserted.then_some(FailureClass::Assertion)
    };
    let place = first_own_frame(&text);
    Attempt { failure_class, error_type: clean(error_type), message, text, place, ..Attempt::of(status) }
}

/// For an exception's class, or the first line of its message.
pub fn names_timeout(text: &str) -> bool {
    TIMEOUT.is_match(text)
}

/// A failure that a retry overwrote, of which only the fact is left.
pub fn overwritten() -> Attempt {
    Attempt::of(Status::Fail)
}

/// Without colour codes, carriage returns and outer white space, and no longer than [`KEPT_TEXT`].
pub fn clean(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(KEPT_TEXT)];
    anstream::adapter::strip_str(text).to_string().replace("\r\n", "\n").replace('\r', "\n").trim().to_owned()
}

fn head(text: &str) -> String {
    let lines: Vec<_> = text.lines().take_while(|line| !line.trim_start().starts_with("at ")).collect();
    lines.join("\n").trim_end().to_owned()
}

fn first_own_frame(text: &str) -> Option<Place> {
    FRAME
        .captures_iter(text)
        .filter(|frame| !LIBRARY_FOLDERS.iter().any(|folder| frame[1].contains(folder)))
        .find_map(|frame| Some(Place { file: path(&frame[1]), line: frame[2].parse().ok()? }))
}
