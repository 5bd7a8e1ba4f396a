//! A trial in, its outcome out: workers, warm and cold starts, child processes, the wire format.

mod ahead;
mod exchange;
mod folder;
pub mod guardian;
mod observe;
mod pool;
mod process;
mod scratch;
mod slot;
#[cfg(test)]
mod tests;
mod transcript;
mod warm;
mod wire;

pub use exchange::Limits;
pub use pool::{Options, Pace, Pool};
pub use transcript::Transcript;
pub use warm::WarmWorkers;
