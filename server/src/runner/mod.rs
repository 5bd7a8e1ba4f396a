//! A trial in, its outcome out: workers, warm and cold starts, child processes, the wire format.

mod ahead;
mod backtrace;
mod boot;
mod databases;
mod exchange;
mod fixtures;
mod folder;
mod forcing_file;
mod fork;
pub mod guardian;
mod known_tests;
mod leftovers;
mod made_files;
mod observe;
mod output;
mod partner;
mod pool;
mod process;
mod queue;
mod relay;
mod scratch;
mod slot;
#[cfg(test)]
mod tests;
mod transcript;
mod trial_log;
mod warm;
mod wire;

pub use boot::WarmStart;
pub use exchange::Limits;
pub use pool::{Live, Options, Pace, Pool};
pub use queue::{QueueOrder, SharedRun, Workers};
pub use transcript::Transcript;
pub use warm::WarmWorkers;
