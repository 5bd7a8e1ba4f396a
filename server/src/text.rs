//! Users' text on its way in from files and out to terminals.

use anyhow::{Context, Result};
use camino::Utf8Path;

/// Reads a file as people save it: any byte order mark is honoured, and invalid bytes are replaced.
pub fn read(path: &Utf8Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {path}"))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// One line that cannot drive a terminal: control characters are spelled out.
pub fn inert(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    // GitHub's runner takes this for a command wherever it stands in a line.
    line.replace("##[", "##\\[")
}

/// Like [`inert`] for text of several lines, whose colour codes are dropped.
pub fn inert_lines(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|line| inert(&anstream::adapter::strip_str(line).to_string().replace('\t', "  ")))
}

/// "1 test", "2 tests".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The start of a digest, as 16 hexadecimal digits.
pub fn short_hex(digest: &[u8]) -> String {
    digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
