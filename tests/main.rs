//! The binary, driven from outside, against real Ruby.

mod lsp;
mod support;
