//! From a test's name, as its framework reports it, back to its declaration.

use super::{Item, Kind, Outline};

impl Outline {
    /// The declarations that could have given a test this name, in source order. Minitest::Spec's running
    /// number may be left out. A name that is spelled out wins over one with an interpolation.
    pub fn named(&self, name: &str) -> Vec<&Item> {
        let name = comparable(name);
        let (mut exact, mut loose) = (Vec::new(), Vec::new());
        for item in self.tests().filter(|item| !item.label.is_empty()) {
            let pieces = self.fixed_pieces(item);
            if fits(&pieces, &name) {
                if pieces.len() == 1 { &mut exact } else { &mut loose }.push(item);
            }
        }
        if exact.is_empty() { loose } else { exact }
    }

    /// The parts of a test's name that are known without running, which have unknown text between them.
    fn fixed_pieces(&self, test: &Item) -> Vec<String> {
        let mut lineage: Vec<_> = self.lineage(test).collect();
        lineage.reverse();
        let mut name = String::new();
        for item in lineage {
            match item.kind {
                Kind::Shared => name = "#{}".into(),
                // A class's label already has its namespace.
                _ if item.keyword == "class" => name.clone_from(&item.label),
                Kind::Test if item.label.starts_with("test_") => name += &format!("#{}", item.label),
                _ => name += &format!(" {}", item.label),
            }
        }
        let mut pieces = name.split("#{");
        let first = pieces.next();
        let rest = pieces.map(|piece| piece.split_once('}').map_or("", |(_, after)| after));
        first.into_iter().chain(rest).map(comparable).collect()
    }
}

/// The frameworks join and escape the parts of a name each in their own way, so the joints are dropped.
fn comparable(name: &str) -> String {
    let name = crate::model::test_key("".into(), name, 1).replace("#test_", "");
    name.chars().filter(|letter| !letter.is_whitespace() && !matches!(letter, '_' | ':')).collect()
}

fn fits(pieces: &[String], name: &str) -> bool {
    match pieces {
        [] => false,
        [whole] => whole == name,
        [first, middle @ .., last] => name
            .strip_prefix(first.as_str())
            .and_then(|rest| rest.strip_suffix(last.as_str()))
            .and_then(|rest| {
                middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece.as_str())?.1))
            })
            .is_some(),
    }
}
