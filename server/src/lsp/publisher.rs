//! Keeps the editor's diagnostics and lenses in step with buffers, jobs and the files on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lsp_types::{Diagnostic, MessageType, Url};

use super::server::Session;
use super::{commands, lenses, notes};
use crate::sync::lock;

/// How soon a finding from the command line shows.
const POLL: Duration = Duration::from_secs(1);
/// Bounds the work and the traffic while the user types or a job reports.
const PAUSE: Duration = Duration::from_millis(100);
/// VS Code fetches lenses only after a lull in the refreshes, so faster ones would show no progress at all.
const PROGRESS_EVERY: Duration = Duration::from_millis(800);

/// What the editor was last told.
#[derive(Default)]
struct Published {
    diagnostics: BTreeMap<Url, Vec<Diagnostic>>,
    settled_titles: Vec<String>,
    running_titles: Vec<String>,
    refreshed_at: Option<Instant>,
    /// Neovim drops a refresh that comes while it is fetching lenses, so the last one is sent twice.
    owes_repeat: bool,
    problems: BTreeSet<String>,
}

pub async fn keep_in_step(session: Arc<Session>) {
    let mut published = Published::default();
    loop {
        let working = Arc::clone(&session);
        let pass = tokio::task::spawn_blocking(move || {
            let _ = catch_unwind(AssertUnwindSafe(|| {
                published.update_diagnostics(&working);
                published.update_lenses(&working);
            }));
            published
        });
        let Ok(updated) = pass.await else { return };
        published = updated;
        tokio::time::sleep(PAUSE).await;
        let _ = tokio::time::timeout(POLL, session.changed.notified()).await;
    }
}

impl Published {
    fn update_diagnostics(&mut self, session: &Session) {
        let Session { workspace, editor, .. } = session;
        let mut diagnostics = BTreeMap::<Url, Vec<Diagnostic>>::new();
        let mut problems = BTreeSet::from_iter(workspace.histories.problems());
        // Taken before the verdicts are read, so that a job that ends in between shows as one or the other.
        let mut early_findings = lock(&session.early_findings).clone();
        for root in workspace.roots() {
            let knowledge = workspace.knowledge(&root);
            early_findings.forget_judged(&knowledge);
            problems.extend(knowledge.problems.iter().cloned());
            for file in knowledge.troubled_files().iter().filter_map(|path| workspace.file(path)) {
                let found = notes::diagnostics(workspace, &knowledge, &file);
                if !found.is_empty() {
                    diagnostics.entry(file.uri).or_default().extend(found);
                }
            }
        }
        let of_jobs = [session.load_errors.diagnostics(workspace), early_findings.diagnostics(workspace)];
        for (uri, diagnostic) in of_jobs.into_iter().flatten() {
            diagnostics.entry(uri).or_default().push(diagnostic);
        }
        // Clearing comes first: two spellings of a URI may be one file to the editor.
        for uri in self.diagnostics.keys().filter(|uri| !diagnostics.contains_key(uri)) {
            editor.publish(uri.clone(), Vec::new());
        }
        for (uri, now) in diagnostics.iter().filter(|(uri, now)| self.diagnostics.get(uri) != Some(now)) {
            editor.publish(uri.clone(), now.clone());
        }
        self.diagnostics = diagnostics;

        problems.difference(&self.problems).for_each(|problem| editor.tell(MessageType::WARNING, problem));
        self.problems = problems;
    }

    fn update_lenses(&mut self, session: &Session) {
        let files =
            session.workspace.open_paths().into_iter().filter_map(|path| session.workspace.file(&path));
        let lenses = files.flat_map(|file| lenses::of(session, &file)).filter_map(|lens| lens.command);
        let (running, settled): (Vec<_>, Vec<_>) = lenses.partition(|lens| lens.command == commands::CANCEL);
        let [running, settled] =
            [running, settled].map(|all| all.into_iter().map(|lens| lens.title).collect());
        let changed = settled != self.settled_titles || running != self.running_titles;
        let due = self.refreshed_at.is_none_or(|time| time.elapsed() >= PROGRESS_EVERY);
        if settled != self.settled_titles || due && (changed || self.owes_repeat) {
            session.editor.refresh_lenses();
            (self.settled_titles, self.running_titles) = (settled, running);
            (self.refreshed_at, self.owes_repeat) = (Some(Instant::now()), changed);
        }
    }
}
