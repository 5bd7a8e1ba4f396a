//! Ctrl-C, SIGTERM and SIGHUP: stop the job, report what is known, then end by that signal.

use std::sync::OnceLock;

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::model::Cancel;

static RECEIVED: OnceLock<i32> = OnceLock::new();

/// The first signal cancels; a second one ends the program at once.
pub fn cancel_on_signal() -> Result<Cancel> {
    let cancel = Cancel::default();
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let job = cancel.clone();
    std::thread::spawn(move || {
        for signal in signals.forever() {
            if RECEIVED.set(signal).is_err() {
                let _ = emulate_default_handler(signal);
            }
            job.cancel();
        }
    });
    Ok(cancel)
}

pub fn happened() -> bool {
    RECEIVED.get().is_some()
}

/// A shell stops its loop only if the program died of the signal.
pub fn end_by_signal() {
    if let Some(&signal) = RECEIVED.get() {
        let _ = emulate_default_handler(signal);
    }
}
