//! Keeps the editor's diagnostics and lenses in step with buffers, jobs and the files on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use lsp_types::{Diagnostic, MessageType, Url};

use super::server::Session;
use super::{lenses, notes};

/// How soon a finding from the command line shows.
const POLL: Duration = Duration::from_secs(1);
/// Bounds the work and the traffic while the user types or a job reports.
const PAUSE: Duration = Duration::from_millis(100);

/// What the editor was last told.
#[derive(Default)]
struct Published {
    diagnostics: BTreeMap<Url, Vec<Diagnostic>>,
    lens_titles: BTreeMap<Utf8PathBuf, Vec<String>>,
    problems: BTreeSet<String>,
}

pub async fn keep_in_step(session: Arc<Session>) {
    let mut published = Published::default();
    loop {
        let working = Arc::clone(&session);
        let pass = tokio::task::spawn_blocking(move || {
            let _ = catch_unwind(AssertUnwindSafe(|| published.update(&working)));
            published
        });
        let Ok(updated) = pass.await else { return };
        published = updated;
        tokio::time::sleep(PAUSE).await;
        let _ = tokio::time::timeout(POLL, session.changed.notified()).await;
    }
}

impl Published {
    fn update(&mut self, session: &Session) {
        let Session { workspace, editor, .. } = session;
        let mut diagnostics = BTreeMap::<Url, Vec<Diagnostic>>::new();
        let mut problems = BTreeSet::from_iter(workspace.histories.problems());
        for root in workspace.roots() {
            let knowledge = workspace.knowledge(&root);
            problems.extend(knowledge.problems.iter().cloned());
            for file in knowledge.troubled_files().iter().filter_map(|path| workspace.file(path)) {
                let found = notes::diagnostics(workspace, &knowledge, &file);
                if !found.is_empty() {
                    diagnostics.entry(file.uri).or_default().extend(found);
                }
            }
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

        let titles = |path: Utf8PathBuf| {
            let lenses = lenses::of(session, &workspace.file(&path)?);
            Some((path, lenses.into_iter().filter_map(|lens| Some(lens.command?.title)).collect()))
        };
        let lens_titles = workspace.open_paths().into_iter().filter_map(titles).collect();
        if lens_titles != self.lens_titles {
            editor.refresh_lenses();
            self.lens_titles = lens_titles;
        }
    }
}
