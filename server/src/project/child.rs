//! Runs one of the user's programs, with a time limit.

use std::io;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use crate::model::Cancel;
use crate::platform;

/// None if the limit or a cancel stopped it, along with whatever it had started.
pub fn run_within(command: &mut Command, limit: Duration, cancel: &Cancel) -> io::Result<Option<ExitStatus>> {
    let mut child = platform::in_own_session(command).spawn()?;
    let deadline = Instant::now() + limit;
    while Instant::now() < deadline && !cancel.is_cancelled() {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    platform::kill_group(child.id());
    child.wait().map(|_| None)
}
