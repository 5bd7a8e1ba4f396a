//! Recording another runner's report.

use anyhow::Result;
use camino::Utf8Path;

use super::{Identity, Origin, Recorder};
use crate::import::Reader;

/// `label` tells apart reports whose contents are the same. Recording a report again changes nothing.
pub fn record_report(
    recorder: &mut Recorder,
    root: &Utf8Path,
    origin: &Origin,
    label: &str,
    report: &Reader,
) -> Result<()> {
    let digest = report.digest()?;
    let run = origin.run_or(|| run_named_after(&digest));
    let name = format!("{digest}{label}");
    // The work tree is left out here: it may have changed since, but the report has not.
    if report.about.is_empty || recorder.has_part(&run.id, &name, run.code.commit.as_deref())? {
        return Ok(());
    }
    let mut part = recorder.part(&run, &name, report.about.seed, origin.platform.as_deref())?;
    report.each(|mut test| {
        if origin.worker.is_some() {
            test.attempts.iter_mut().for_each(|attempt| attempt.worker = None);
        }
        let worker = origin.worker.as_deref().or(report.about.host.as_deref());
        recorder.add(&mut part, &Identity::of_report(root, &test), &test.attempts, worker)
    })
}

/// The run that a report is, when nothing else names one.
pub fn run_of_report(report: &Reader) -> Result<String> {
    Ok(run_named_after(&report.digest()?))
}

fn run_named_after(digest: &str) -> String {
    format!("report-{digest}")
}
