//! What a replay knows of one test, and the plain lists that name tests.

use std::sync::LazyLock;

use camino::Utf8PathBuf;
use regex::Regex;

/// A Ruby file, with RSpec's lines (`:3:9`) or ids (`[1:1,1:2]`). Minitest's `shop.rb#test_0001_sells` is none.
static SELECTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(.+\.rb)(?:((?::[0-9]+)+)|\[([0-9:, ]+)\])?$").unwrap());

/// A test, or all the tests of a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub file: Option<Utf8PathBuf>,
    pub line: Option<u32>,
    pub id: Option<String>,
    pub name: Option<String>,
    /// The message, if it failed.
    pub failure: Option<String>,
}

pub fn list(text: &str) -> Vec<Entry> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("# "));
    let entries = |line: &str| {
        // A worker's files are often given on one line.
        let words: Option<Vec<_>> = line.split_whitespace().map(selection).collect();
        let by_name = || vec![Entry { id: Some(line.into()), name: Some(line.into()), ..Entry::default() }];
        words.map(|words| words.concat()).or_else(|| selection(line)).unwrap_or_else(by_name)
    };
    lines.flat_map(entries).collect()
}

fn selection(word: &str) -> Option<Vec<Entry>> {
    let found = SELECTION.captures(word).filter(|found| !found[1].contains("#test_"))?;
    let file = &found[1];
    let entry = |line, id| Entry { file: Some(file.into()), line, id, ..Entry::default() };
    match (found.get(2), found.get(3)) {
        (Some(lines), _) => lines
            .as_str()
            .split(':')
            .skip(1)
            .map(|line| Some(entry(Some(line.parse().ok()?), None)))
            .collect(),
        (_, Some(ids)) => Some(
            ids.as_str().split(',').map(|id| entry(None, Some(format!("{file}[{}]", id.trim())))).collect(),
        ),
        // `Loader#read opens shop.rb` is a name.
        _ => (!file.contains('#')).then(|| vec![entry(None, None)]),
    }
}

impl Entry {
    /// Text that the file of a test without one must hold: its class's name, or the start of its description.
    pub fn clue(&self) -> Option<&str> {
        let name = self.name.as_deref()?;
        match name.split_once("#test_") {
            Some((class, _)) if !class.contains(' ') => {
                class.split("::").filter(|it| !it.is_empty()).max_by_key(|it| it.ends_with("Test"))
            }
            _ => name.trim_start_matches("test_").split([' ', ':', '#', '_']).max_by_key(|word| word.len()),
        }
    }

    pub fn words(&self) -> String {
        self.name
            .clone()
            .or(self.id.clone())
            .or(self.file.as_ref().map(Utf8PathBuf::to_string))
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// A line of a list, and what it stands for.
    fn line() -> impl Strategy<Value = (String, Vec<Entry>)> {
        const FILE: &str = r"(\./)?spec/(é |a\.rb/)?[ab]_spec\.rb";
        let in_file = |file: &str| Entry { file: Some(file.into()), ..Entry::default() };
        prop_oneof![
            r"(Shop::ATest|shop\.rb|the a\.rb file)#test_(a|0001_reads (b\.rb|b\.rb\[1\]|b\.rb:1|é))"
                .prop_map(|name| {
                    (
                        name.clone(),
                        vec![Entry { id: Some(name.clone()), name: Some(name), ..Entry::default() }],
                    )
                }),
            (FILE, prop::collection::vec("[1-9](:[1-9]){0,2}", 1..4), ", ?").prop_map(
                move |(file, ids, comma)| {
                    let entries =
                        ids.iter().map(|id| Entry { id: Some(format!("{file}[{id}]")), ..in_file(&file) });
                    (format!("{file}[{}]", ids.join(&comma)), entries.collect())
                }
            ),
            (FILE, prop::collection::vec(1..99u32, 1..4)).prop_map(move |(file, lines)| {
                let entries = lines.iter().map(|line| Entry { line: Some(*line), ..in_file(&file) });
                (lines.iter().fold(file.clone(), |text, line| format!("{text}:{line}")), entries.collect())
            }),
            prop::collection::vec(r"test/[ab]_test\.rb", 1..4)
                .prop_map(move |files| (files.join(" "), files.iter().map(|file| in_file(file)).collect())),
        ]
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn every_spelling_gives_its_tests_in_order(lines in prop::collection::vec(line(), 0..5), gap in "\r?\n(# a.rb\n|\n)?") {
            let (texts, entries): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
            prop_assert_eq!(list(&texts.join(&gap)), entries.concat());
        }

        #[test]
        fn no_damaged_line_is_dropped((text, _) in line(), damage in crate::testing::damage()) {
            let text = damage.to_text(&text);
            let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("# "));
            let entries = list(&text);
            prop_assert!(entries.len() >= lines.count());
            prop_assert!(entries.iter().all(|entry| !entry.words().is_empty()));
        }
    }
}
