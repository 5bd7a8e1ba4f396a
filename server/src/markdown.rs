//! Code spans and fences that no text inside them can close.

use crate::text;

pub fn code(words: &str) -> String {
    let (words, fence) = (text::inert(words), fence(words, 1));
    let padding = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{padding}{words}{padding}{fence}")
}

/// Longer than any run of backticks inside.
pub fn fence(inside: &str, shortest: usize) -> String {
    let longest = inside.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest + 1))
}
