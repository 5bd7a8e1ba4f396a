//! What a running job has found so far: a suspect, and then the proof. The job's report takes their place.

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;
use jiff::Timestamp;
use lsp_types::{Diagnostic, DiagnosticSeverity, NumberOrString, Url};

use super::workspace::{Knowledge, Workspace};
use crate::model::{Notice, Place, TestRef};
use crate::{report, text};

/// The latest word on each victim.
#[derive(Clone, Default)]
pub struct EarlyFindings(IndexMap<TestRef, EarlyFinding>);

#[derive(Clone)]
struct EarlyFinding {
    root: Utf8PathBuf,
    heard_at: Timestamp,
    /// The victim's line, and those that write the state.
    lines: Vec<(Utf8PathBuf, u32)>,
    code: &'static str,
    message: String,
}

impl EarlyFindings {
    pub fn hear(&mut self, root: &Utf8Path, notice: &Notice) {
        let (victim, code, writes): (_, _, Vec<&Place>) = match notice {
            Notice::Suspected { victim, suspect } => (victim, "suspect", suspect.written_at.iter().collect()),
            Notice::Proved { victim, states, .. } => {
                (victim, "proved", states.iter().flat_map(|(_, place)| place).collect())
            }
            _ => return,
        };
        let lines =
            [&victim.place].into_iter().chain(writes).map(|at| (root.join(&at.file), at.line)).collect();
        let message = text::inert(&report::progress::notice(notice));
        let finding = EarlyFinding { root: root.into(), heard_at: Timestamp::now(), lines, code, message };
        self.0.insert(victim.clone(), finding);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// A job stores its verdicts some time before it ends.
    pub fn forget_judged(&mut self, knowledge: &Knowledge) {
        self.0.retain(|victim, early| {
            let mut verdicts = knowledge.findings.verdicts.iter();
            early.root != knowledge.root
                || !verdicts.any(|it| it.test.key == victim.key && it.found_at >= early.heard_at)
        });
    }

    /// The lines are those of the files as they were saved, so a file with unsaved edits shows none.
    pub fn diagnostics(&self, workspace: &Workspace) -> Vec<(Url, Diagnostic)> {
        let shown = |finding: &EarlyFinding, path: &Utf8Path, line: u32| {
            let file = workspace.file(path).filter(|_| !workspace.is_unsaved(path))?;
            let diagnostic = Diagnostic {
                range: file.range(line.min(file.source.text.lines().count().max(1) as u32)),
                severity: Some(DiagnosticSeverity::INFORMATION),
                code: Some(NumberOrString::String(finding.code.into())),
                source: Some("deflake".into()),
                message: finding.message.clone(),
                ..Diagnostic::default()
            };
            Some((file.uri, diagnostic))
        };
        let lines = self.0.values().flat_map(|it| it.lines.iter().map(move |(path, line)| (it, path, *line)));
        lines.filter_map(|(finding, path, line)| shown(finding, path, line)).collect()
    }
}
