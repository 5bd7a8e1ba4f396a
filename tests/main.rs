//! The binary, driven from outside, against real Ruby.

mod diagnose;
mod history;
mod lsp;
mod packaging;
mod policy;
mod run;
mod support;
