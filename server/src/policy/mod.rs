//! What may block a merge: retries, quarantine and the gate.

pub mod codeowners;
pub mod quarantine;
