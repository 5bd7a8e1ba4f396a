//! Numbers the tests that share a file and a name, the same way in every run whatever its order.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Test;
use crate::model::test_key;

/// Sorts twins as their file declares them.
type Rank = [u16; 8];

/// Holds hashes, so that a million tests fit in a few megabytes.
#[derive(Default)]
pub struct Census {
    tests: Vec<(u64, Rank)>,
}

const BY_RESULT: u16 = u16::MAX;

impl Census {
    pub fn count(&mut self, test: &Test) {
        if !test.producer.repeats_are_attempts() {
            self.tests.push((name_hash(test), rank(test)));
        }
    }

    /// Ends the counting, with a note if some twins cannot be told apart.
    pub fn close(&mut self) -> Option<String> {
        self.tests.sort_unstable();
        let groups = self.tests.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1);
        self.tests = groups.flatten().copied().collect();
        self.tests.iter().any(|(_, rank)| rank[0] == BY_RESULT).then(|| {
            "some tests share a name, and the report has no line or id for them: \
             they count as different tests, numbered with the passing ones first"
                .into()
        })
    }

    pub fn numbering(&self) -> Numbering<'_> {
        Numbering { tests: &self.tests, taken: HashMap::new() }
    }
}

pub struct Numbering<'a> {
    tests: &'a [(u64, Rank)],
    /// How many tests of equal rank have been numbered, by the index of the first.
    taken: HashMap<usize, usize>,
}

impl Numbering<'_> {
    pub fn number(&mut self, test: &mut Test) {
        (test.twin, test.twins) = (1, 1);
        if self.tests.is_empty() {
            return;
        }
        let entry = (name_hash(test), rank(test));
        let first = self.tests.partition_point(|other| other.0 < entry.0);
        let end = self.tests.partition_point(|other| other.0 <= entry.0);
        if end > first {
            let index = self.tests.partition_point(|other| *other < entry);
            let taken = self.taken.entry(index).or_default();
            *taken += 1;
            (test.twin, test.twins) = ((index - first + *taken) as u32, (end - first) as u32);
        }
    }
}

fn name_hash(test: &Test) -> u64 {
    let mut hasher = DefaultHasher::new();
    test_key(test.file.as_deref().unwrap_or("".into()), &test.name, 1).hash(&mut hasher);
    hasher.finish()
}

fn rank(test: &Test) -> Rank {
    let scope = test.id.as_deref().and_then(|id| id.strip_suffix(']')?.rsplit_once('['));
    let spec_number = || test.name.split_once("#test_")?.1.get(..4)?.parse::<u32>().ok();
    let mut rank = Rank::default();
    if let Some((_, scope)) = scope {
        for (slot, index) in rank.iter_mut().zip(scope.split(':')) {
            *slot = index.parse().unwrap_or_default();
        }
    } else if let Some(line) = test.line.or_else(spec_number) {
        (rank[0], rank[1]) = ((line >> 16) as u16, line as u16);
    } else {
        // By position, a shuffle would swap a passing twin with a failing one, and both would look flaky.
        rank[0] = BY_RESULT;
        rank[1] = test.attempts.last().map_or(0, |last| last.status as u16);
    }
    rank
}
