//! The binary, driven from outside, against real Ruby.

mod history;
mod lsp;
mod support;
