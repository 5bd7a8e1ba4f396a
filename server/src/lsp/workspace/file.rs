//! One file as the editor sees it.

use std::sync::Arc;

use camino::Utf8PathBuf;
use lsp_types::{Location, Position, Range, Url};

use crate::findings::Source;
use crate::project::layout;
use crate::project::outline::{Item, Kind};

#[derive(Clone)]
pub struct File {
    pub uri: Url,
    pub path: Utf8PathBuf,
    pub source: Arc<Source>,
}

impl File {
    /// The text of a line, which counts from 1, without its indentation. Columns count UTF-16 units.
    pub fn range(&self, line: u32) -> Range {
        let text = self.source.line(line).trim_end();
        let width = |text: &str| text.encode_utf16().count() as u32;
        let at = |column| Position::new(line.saturating_sub(1), column);
        Range::new(at(width(text) - width(text.trim_start())), at(width(text)))
    }

    pub fn location(&self, line: u32) -> Location {
        Location::new(self.uri.clone(), self.range(line))
    }

    /// What can be run from this file. Helpers and files of shared examples have nothing.
    pub fn runnable(&self) -> Vec<&Item> {
        let named_as_tests = layout::has_test_name(&self.path);
        if !named_as_tests && layout::test_folder(&self.path).is_none() {
            return Vec::new();
        }
        let outline = self.source.outline();
        let in_a_group = |test| outline.lineage(test).last().is_some_and(|outer| outer.kind == Kind::Group);
        let has_group = outline.items.iter().any(|item| item.kind == Kind::Group);
        if !(named_as_tests && has_group || outline.tests().any(in_a_group)) {
            return Vec::new();
        }
        outline.items.iter().filter(|item| item.kind != Kind::Shared).collect()
    }
}
