//! Quarantine, the merge gate, changed tests, scratch copies and the choice of Ruby.

mod changed;
mod gate;
mod loosening;
mod propose;
mod quarantine;
mod scratch;
mod shop;
mod toolchain;
