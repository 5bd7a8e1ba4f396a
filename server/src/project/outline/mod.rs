//! The tests and groups that a Ruby file declares, read without running it.
//!
//! Parsing suggests tests and running confirms them: one item may stand for many tests, as in a loop.

mod names;
mod reader;
pub mod syntax;
#[cfg(test)]
mod tests;

use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// In source order, so a group comes before what it holds.
    pub items: Vec<Item>,
    /// The file has a syntax error, and items may be missing or misplaced.
    pub broken: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub kind: Kind,
    /// What declares it: `class`, `module`, `def`, or the method called, such as `describe`, `it` or a macro.
    pub keyword: String,
    /// The description, the method's name, or the class's name with its namespace. Empty for `it { ... }`.
    /// What only running could tell is written as `#{code}`.
    pub label: String,
    /// The index of the group that holds it.
    pub parent: Option<usize>,
    /// Lines count from 1.
    pub first_line: u32,
    pub last_line: u32,
    /// The whole declaration, through its `end`.
    pub bytes: Range<usize>,
    /// The statements inside, if there are any.
    pub body: Option<Range<usize>>,
    /// The comment lines directly above, top first, trimmed and without their `#`.
    pub comments: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Test,
    Group,
    /// Shared examples or a module: its tests run in the groups that include it.
    Shared,
}

impl Outline {
    pub fn of(source: &str) -> Outline {
        syntax::parse(source, |tree| reader::read(source, tree))
    }

    pub fn tests(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.kind == Kind::Test)
    }

    /// The innermost test or group that covers a line.
    pub fn at_line(&self, line: u32) -> Option<&Item> {
        self.items.iter().rfind(|item| (item.first_line..=item.last_line).contains(&line))
    }

    /// `item`, then the groups around it from the innermost out.
    pub fn lineage<'a>(&'a self, item: &'a Item) -> impl Iterator<Item = &'a Item> {
        std::iter::successors(Some(item), |item| Some(&self.items[item.parent?]))
    }
}
