//! Users' text on its way in from files and out to terminals.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result};
use camino::Utf8Path;

/// Reads a file as people save it: any byte order mark is honoured, and invalid bytes are replaced.
pub fn read(path: &Utf8Path) -> Result<String> {
    Ok(decode(&std::fs::read(path).with_context(|| format!("cannot read {path}"))?))
}

/// Like [`read`], for a file that is not on disk.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// Writes all of a file or none of it. It keeps its permissions, and a symlink to it stays one.
pub fn replace_file(path: &Utf8Path, contents: &str) -> Result<()> {
    let real = path.canonicalize_utf8().unwrap_or_else(|_| path.to_owned());
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
        file.write_all(contents.as_bytes())?;
        let mode = real.metadata().map_or(0o644, |old| old.permissions().mode());
        file.as_file().set_permissions(std::fs::Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        file.persist(&real).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {path}"))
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

/// At most `limit` characters, and an ellipsis if there were more.
pub fn shortened(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// "1 test", "2 tests".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The start of a digest, as 16 hexadecimal digits.
pub fn short_hex(digest: &[u8]) -> String {
    digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
