//! Plain values that every part shares. Nothing here does any input or output.

mod cancel;
mod finding;
mod rate;
mod runner;
mod test;
mod trial;

pub use cancel::*;
pub use finding::*;
pub use rate::*;
pub use runner::*;
pub use test::*;
pub use trial::*;
