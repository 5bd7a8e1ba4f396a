//! Findings that last: what investigations found, kept under `.deflake/` and tied to the tests' source.

mod anchor;
mod fix;
mod keep;
mod record;
mod source;
mod store;

pub use anchor::{Anchor, Spot};
pub use fix::{StoredFix, keep_fixes};
pub use keep::{Finished, keep};
pub use record::*;
pub use source::Source;
pub use store::{load, path};
