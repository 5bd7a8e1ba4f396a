//! Code actions: the lenses' commands, for editors that show no lenses, and verified fixes.

use lsp_types::{CodeAction, CodeActionContext, CodeActionKind, CodeActionOrCommand, CodeActionTriggerKind};

use super::server::Session;
use super::workspace::File;
use super::{commands, lenses, notes};
use crate::project::outline::Kind;

pub fn at(
    session: &Session,
    file: &File,
    line: u32,
    context: &CodeActionContext,
) -> Vec<CodeActionOrCommand> {
    let mut actions = Vec::new();
    if context.only.as_ref().is_none_or(|kinds| kinds.contains(&CodeActionKind::QUICKFIX)) {
        let notes = notes::of(&session.workspace, file);
        actions.extend(notes.into_iter().filter(|note| note.line == line).filter_map(|note| note.fix));
    }
    // They have no kind, so no "fix all on save" can start a run.
    if context.only.is_none() {
        let unasked = context.trigger_kind == Some(CodeActionTriggerKind::AUTOMATIC);
        actions.extend(runs(session, file, line, unasked));
    }
    if session.editor.takes_code_actions() {
        actions.into_iter().map(CodeActionOrCommand::CodeAction).collect()
    } else {
        actions.into_iter().filter_map(|action| action.command).map(CodeActionOrCommand::Command).collect()
    }
}

fn runs(session: &Session, file: &File, line: u32, unasked: bool) -> Vec<CodeAction> {
    let items = file.runnable();
    let around = |kind| {
        items
            .iter()
            .copied()
            .rfind(|item| item.kind == kind && (item.first_line..=item.last_line).contains(&line))
    };
    let (test, group) = (around(Kind::Test), around(Kind::Group));
    let innermost = test.or(group).map(|item| item.first_line);
    // A light bulb on every line of every test would be noise.
    if items.is_empty() || unasked && innermost != Some(line) {
        return Vec::new();
    }
    let jobs = session.jobs.in_file(file);
    let cancels = jobs
        .iter()
        .map(|(job, _)| commands::cancel(&format!("Cancel deflaking {}", job.label), &file.uri, job.id));
    let scopes = test.into_iter().chain(group).map(Some).chain([None]);
    let runs = scopes
        .map(|item| commands::run(&lenses::run_title(item), &file.uri, item.map(|it| it.first_line), false));
    let suite = commands::run(commands::WHOLE_SUITE, &file.uri, innermost, true);
    let action = |command: lsp_types::Command| CodeAction {
        title: command.title.clone(),
        command: Some(command),
        ..CodeAction::default()
    };
    cancels.chain(runs).chain([suite]).map(action).collect()
}
