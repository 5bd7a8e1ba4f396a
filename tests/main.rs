//! The binary, driven from outside, against real Ruby.

mod support;
