//! The thread that runs jobs, and keeps each project's warm workers between them.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use camino::Utf8PathBuf;
use lsp_types::MessageType;

use super::Job;
use super::tasks::Turn;
use crate::fix::Rig;
use crate::job::CouldNotRun;
use crate::job::{Caller, WarmWorkers};
use crate::lsp::editor::ProgressBar;
use crate::lsp::load_errors;
use crate::lsp::server::Session;
use crate::model::{Event, Progress};
use crate::project::Project;
use crate::report::trial_log::TrialLog;
use crate::sync::lock;
use crate::{report, text};

const MAX_STAGE_CHARS: usize = 40;
const REPORT_EVERY: Duration = Duration::from_millis(100);

pub fn start_worker(session: &Arc<Session>) {
    let session = Arc::clone(session);
    std::thread::spawn(move || {
        let mut warm = HashMap::<Utf8PathBuf, WarmWorkers>::new();
        while let Some(job) = session.jobs.next() {
            let workers = warm.entry(job.subject.root.clone()).or_insert_with(WarmWorkers::lasting);
            let outcome = catch_unwind(AssertUnwindSafe(|| run(&session, &job, workers)));
            let outcome = outcome
                .unwrap_or_else(|_| Err(anyhow!("deflake has a bug; the server's log has the details")));
            lock(&session.early_findings).clear();
            session.jobs.finish(&job);
            if !job.cancel.is_cancelled() {
                tell_of_trouble(&session, &job, outcome.err());
            }
            session.changed.notify_one();
        }
        drop(warm);
        session.jobs.worker_ended.send_replace(true);
    });
}

fn tell_of_trouble(session: &Session, job: &Job, error: Option<anyhow::Error>) {
    let failed = error.as_ref().and_then(CouldNotRun::within);
    session.load_errors.keep(&session.workspace, &job.subject.root, failed);
    let Some(error) = &error else { return };
    let whole = format!("Cannot deflake {}: {error:#}", job.label);
    if let Some(failed) = failed {
        session.editor.log(MessageType::ERROR, &whole);
        session.editor.tell(MessageType::ERROR, &load_errors::summary(failed));
    } else {
        session.editor.tell(MessageType::ERROR, &whole);
    }
}

fn run(session: &Arc<Session>, job: &Job, warm: &WarmWorkers) -> Result<()> {
    let bar =
        session.editor.begin_progress(job.progress_token(), format!("Deflake {}", text::inert(&job.label)));
    let display = Display { session, job, bar, last_report: Mutex::default() };
    let project = Project::at(&job.subject.root)?;
    let _turn = wait_for_other_editors(&project, &display);
    if job.cancel.is_cancelled() {
        return Ok(());
    }
    display.show("starting".into(), 0);
    let for_log = Arc::clone(session);
    let log = TrialLog::open(&project, move |line| for_log.editor.log(MessageType::LOG, line));
    let listen = |event| {
        log.follow(&event);
        match event {
            Event::Note(note) => session.editor.log(MessageType::INFO, &note),
            Event::Notice(notice) => {
                lock(&session.early_findings).hear(&project.root, &notice);
                session.changed.notify_one();
                session.editor.log(MessageType::INFO, &report::progress::notice(&notice))
            }
            Event::Progress(progress) => display.progress(&progress),
        }
    };
    let caller = Caller { cancel: &job.cancel, listen: &listen };
    let rig = Rig { project: &project, settings: &job.settings.for_processes(), caller, warm };
    let result = Turn { session, job, rig }.run()?;
    session.jobs.finish(job);
    result.inspect(|result| session.editor.tell(MessageType::INFO, &format!("{}: {result}", job.label)));
    Ok(())
}

/// Another window's server would use the same database. A read-only project has no lock, and runs without.
fn wait_for_other_editors(project: &Project, display: &Display) -> Option<File> {
    let turn = File::create(project.data_dir().ok()?.join("editor.lock")).ok()?;
    while matches!(turn.try_lock(), Err(TryLockError::WouldBlock)) && !display.job.cancel.is_cancelled() {
        display.show("waiting for a job in another window".into(), 0);
        std::thread::sleep(REPORT_EVERY);
    }
    Some(turn)
}

/// A job's progress, in its lens and in the editor's own progress bar.
struct Display<'a> {
    session: &'a Session,
    job: &'a Job,
    bar: ProgressBar<'a>,
    last_report: Mutex<Option<Instant>>,
}

impl Display<'_> {
    fn progress(&self, progress: &Progress) {
        let Progress { stage, done, total, failures, time_left } = progress;
        // A stage may hold a test's whole name, which would push the counts and "Cancel" out of sight.
        let mut words = text::shortened(&text::inert(&report::progress::stage(stage)), MAX_STAGE_CHARS);
        if *total > 0 {
            words += &format!(" {done}/{total}");
        }
        if *failures > 0 {
            words += &format!(", {failures} failed");
        }
        if let Some(left) = time_left {
            words +=
                &format!(", {} left", humantime::format_duration(Duration::from_secs(left.as_secs() + 1)));
        }
        self.show(words, (done * 100 / total.max(&1)).min(100) as u32);
    }

    fn show(&self, words: String, percentage: u32) {
        if lock(&self.job.progress).replace(words.clone()).is_some_and(|before| before == words) {
            return;
        }
        self.session.changed.notify_one();
        let mut last_report = lock(&self.last_report);
        if last_report.is_none_or(|last| last.elapsed() >= REPORT_EVERY) {
            *last_report = Some(Instant::now());
            self.bar.report(words, percentage);
        }
    }
}
