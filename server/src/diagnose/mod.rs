//! Why a test failed: signals from its artifacts, a rubric over them, and a proposed fix.

mod class;
pub mod fix;
mod memory;

pub use class::*;
pub use memory::product_fault;
