//! Users' text inside a hover, where it must stay text.

use lsp_types::Location;

pub use crate::markdown::code;
use crate::markdown::fence;
use crate::text;

pub fn block(language: &str, lines: &str) -> String {
    let fence = fence(lines, 3);
    let lines = text::inert_lines(lines.trim_matches('\n')).collect::<Vec<_>>().join("\n");
    format!("{fence}{language}\n{lines}\n{fence}")
}

pub fn prose(words: &str) -> String {
    let escape = |letter| ["\\`*_[]<>&~".contains(letter).then_some('\\'), Some(letter)];
    text::inert(words).chars().flat_map(escape).flatten().collect()
}

pub fn link(words: &str, to: &Location) -> String {
    let address = to.uri.as_str().replace('(', "%28").replace(')', "%29");
    format!("[{}]({address}#L{})", code(words), to.range.start.line + 1)
}
