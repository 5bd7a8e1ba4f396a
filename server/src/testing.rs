//! What the property tests share.

use camino::{Utf8Path, Utf8PathBuf};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

/// The same cases every time. `PROPTEST_RNG_SEED` and `PROPTEST_CASES` overrule both numbers, for fuzzing.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A temporary folder, which lasts as long as the first value does.
pub fn folder() -> (tempfile::TempDir, Utf8PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().try_into().unwrap();
    (folder, path)
}

/// The files of this repository that are under `folder` and have one of these extensions.
pub fn samples(folder: &str, extensions: &[&str]) -> impl Strategy<Value = Utf8PathBuf> + use<> {
    let mut files = crate::project::tree::Tree::under(&repository().join(folder), "".into()).files;
    files.retain(|file| file.extension().is_some_and(|extension| extensions.contains(&extension)));
    select(files.iter().map(|file| repository().join(folder).join(file)).collect::<Vec<_>>())
}

pub fn repository() -> &'static Utf8Path {
    env!("CARGO_MANIFEST_DIR").into()
}

/// A few edits that fit any file.
#[derive(Clone, Debug)]
pub struct Damage(Vec<(Index, Edit)>);

#[derive(Clone, Debug)]
enum Edit {
    Byte(u8),
    Cut(usize),
    /// Inserts this many bytes from elsewhere in the file.
    Copy(Index, usize),
    Insert(&'static str),
    /// Replaces the next number, which leaves the syntax intact and so reaches the logic behind the parser.
    Number(&'static str),
}

pub fn damage() -> impl Strategy<Value = Damage> {
    const TEXTS: &[&str] =
        &["é", "😀", "\n", "\r\n", "\u{feff}", "\0", "\\", "|", "#", "[", "]", "{", "}", " end "];
    const NUMBERS: &[&str] =
        &["0", "1", "-1", "65536", "4294967295", "18446744073709551615", "1e19", "1e308"];
    let edit = prop_oneof![
        1 => any::<u8>().prop_map(Edit::Byte),
        1 => (1..40usize).prop_map(Edit::Cut),
        1 => (any::<Index>(), 1..80usize).prop_map(|(from, length)| Edit::Copy(from, length)),
        2 => select(TEXTS).prop_map(Edit::Insert),
        3 => select(NUMBERS).prop_map(Edit::Number),
    ];
    prop::collection::vec((any::<Index>(), edit), 1..4).prop_map(Damage)
}

impl Damage {
    pub fn to(&self, sound: impl AsRef<[u8]>) -> Vec<u8> {
        let mut bytes = sound.as_ref().to_vec();
        for (at, edit) in &self.0 {
            let at = at.index(bytes.len() + 1);
            let digits = |from: usize, wanted| {
                bytes[from..].iter().take_while(|it| it.is_ascii_digit() == wanted).count()
            };
            let (start, length, new) = match *edit {
                Edit::Byte(byte) => (at, 1, vec![byte]),
                Edit::Cut(length) => (at, length, Vec::new()),
                Edit::Copy(from, length) => {
                    (at, 0, bytes.iter().skip(from.index(bytes.len() + 1)).take(length).copied().collect())
                }
                Edit::Insert(text) => (at, 0, text.into()),
                Edit::Number(text) => {
                    let start = at + digits(at, false);
                    (start, digits(start, true), text.into())
                }
            };
            bytes.splice(start..bytes.len().min(start + length), new);
        }
        bytes
    }

    pub fn to_text(&self, sound: &str) -> String {
        String::from_utf8_lossy(&self.to(sound)).into_owned()
    }
}
