//! The binary, driven from outside, against real Ruby.

mod diagnose;
mod docs;
mod history;
mod lsp;
mod packaging;
mod policy;
mod run;
mod support;
