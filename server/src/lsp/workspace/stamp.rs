//! Noticing that a file has changed. Neovim watches no files for a server, so the server polls.

use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use camino::Utf8Path;

#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(Option<(u64, u64, Option<SystemTime>)>);

impl Stamp {
    pub fn of(path: &Utf8Path) -> Stamp {
        Stamp(path.metadata().ok().map(|file| (file.ino(), file.len(), file.modified().ok())))
    }
}
