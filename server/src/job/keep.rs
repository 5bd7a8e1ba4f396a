//! What outlives a job: its runs in the history, and its findings for the editor.

use std::time::SystemTime;

use super::Request;
use crate::model::{Event, Investigation};
use crate::project::Project;
use crate::{findings, history};

/// A full disk or a read-only project costs the record, and not the verdict.
pub fn keep(
    project: &Project,
    request: &Request,
    found: &Investigation,
    started: SystemTime,
    listen: &(dyn Fn(Event) + Sync),
) {
    // With `--order`, deflake picks the tests, and picks them because they failed.
    let is_experiment = request.unrecorded || request.order.is_some();
    // In turn, so that the history's cache takes the memory that a large suite's findings have just freed.
    let results = [
        ("findings", findings::keep(findings::Finished { project, request, found, started })),
        ("runs", if is_experiment { Ok(()) } else { history::record_investigation(project, found) }),
    ];
    for (what, result) in results {
        if let Err(error) = result {
            listen(Event::Note(format!("these {what} were not saved: {error:#}")));
        }
    }
}
