//! Waiting on a process: for its messages and its end, never without a limit.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::process::{Exit, Process};
use super::wire::Message;
use crate::model::{Cancel, Stop};
use crate::platform;

/// Each look takes a core from a worker.
const UNHURRIED_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub struct Limits {
    /// For one process.
    pub timeout: Option<Duration>,
    /// For a silence.
    pub stall: Duration,
    /// For the whole job.
    pub deadline: Option<Instant>,
    pub cancel: Cancel,
}

impl Limits {
    /// Before anything is started.
    pub fn check(&self) -> Result<(), Stop> {
        if self.cancel.is_cancelled() { Err(Stop::Cancelled) } else { self.check_while_running() }
    }

    fn check_while_running(&self) -> Result<(), Stop> {
        if self.cancel.ends_running_trial() {
            return Err(Stop::Cancelled);
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Stop::OutOfTime)
        } else {
            Ok(())
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum End {
    /// The listener has heard what it was waiting for.
    Heard,
    /// The fork ended, and its worker lives on.
    Fork(Exit),
    Process(Exit),
    TimedOut(Duration),
    Stalled(Duration),
}

impl End {
    pub fn is_success(self) -> bool {
        matches!(
            self,
            End::Heard | End::Fork(Exit { code: Some(0), .. }) | End::Process(Exit { code: Some(0), .. })
        )
    }

    pub fn code(self) -> Option<i32> {
        if let End::Fork(exit) | End::Process(exit) = self { exit.code } else { None }
    }

    pub fn signal(self) -> Option<i32> {
        if let End::Fork(exit) | End::Process(exit) = self { exit.signal } else { None }
    }

    pub fn is_timeout(self) -> bool {
        matches!(self, End::TimedOut(_) | End::Stalled(_))
    }

    /// Follows "the test process".
    pub fn words(self) -> String {
        match self {
            End::Heard => "ended".into(),
            End::TimedOut(limit) => format!("timed out after {}", crate::text::duration(limit)),
            End::Stalled(limit) => {
                format!("timed out: no progress for {}", crate::text::duration(limit))
            }
            End::Fork(exit) | End::Process(exit) => match (exit.code, exit.signal) {
                (_, Some(signal)) => format!("was killed by {}", platform::signal_name(signal)),
                (code, None) => format!("exited with status {}", code.unwrap_or(-1)),
            },
        }
    }
}

pub fn listen(
    process: &mut Process,
    limits: &Limits,
    mut hear: impl FnMut(Message) -> Result<ControlFlow<()>, Stop>,
) -> Result<End, Stop> {
    let started = Instant::now();
    let mut last_heard = started;
    loop {
        limits.check_while_running()?;
        // Asked first, so that the last words of a process that has ended are read below.
        let exit = process.exit().map_err(anyhow::Error::from)?;
        for message in process.read()? {
            last_heard = Instant::now();
            if let Message::Exited { code, signal } = message {
                return Ok(End::Fork(Exit { code, signal }));
            }
            if hear(message)?.is_break() {
                return Ok(End::Heard);
            }
        }
        match (exit, limits.timeout) {
            (Some(exit), _) => return Ok(End::Process(exit)),
            (_, Some(timeout)) if started.elapsed() > timeout => return Ok(End::TimedOut(timeout)),
            _ if last_heard.elapsed() > limits.stall => return Ok(End::Stalled(limits.stall)),
            // Files are the one channel that crosses into any container, and they must be polled.
            _ if process.is_unhurried => process.pause(UNHURRIED_PAUSE),
            _ => process.pause(
                (started.elapsed() / 100).clamp(Duration::from_micros(400), Duration::from_millis(10)),
            ),
        }
    }
}
