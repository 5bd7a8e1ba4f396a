//! Runs one of the user's programs, with a time limit.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group, setsid};

use crate::model::Cancel;

/// None if the limit or a cancel stopped it, along with whatever it had started.
pub fn run_within(command: &mut Command, limit: Duration, cancel: &Cancel) -> io::Result<Option<ExitStatus>> {
    // SAFETY: setsid is async-signal-safe. Without it an interactive shell would take over the terminal.
    unsafe { command.pre_exec(|| setsid().map(drop).map_err(Into::into)) };
    let mut child = command.spawn()?;
    let deadline = Instant::now() + limit;
    while Instant::now() < deadline && !cancel.is_cancelled() {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    child.wait().map(|_| None)
}
