//! What may block a merge: retries, quarantine and the gate.

pub mod changed;
pub mod codeowners;
pub mod gate;
pub mod globs;
mod own_files;
pub mod quarantine;
pub mod retry;
