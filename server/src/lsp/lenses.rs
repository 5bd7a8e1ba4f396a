//! The lenses of a file: what to run, what is running, and what is known.

use std::collections::{BTreeMap, HashSet};

use lsp_types::{CodeLens, Command};

use super::commands;
use super::notes::{self, Note, Topic};
use super::server::Session;
use super::workspace::File;
use crate::project::outline::{Item, Kind};
use crate::text;

pub fn of(session: &Session, file: &File) -> Vec<CodeLens> {
    let items = file.runnable();
    let notes = notes::of(&session.workspace, file);
    let jobs = session.jobs.in_file(file);
    let mut lenses = Vec::new();
    let mut busy_lines = HashSet::new();

    let whole_file = (!items.is_empty()).then_some(None);
    let mut offered = HashSet::new();
    for item in whole_file.into_iter().chain(items.iter().copied().map(Some)) {
        let line = item.map(|item| item.first_line);
        let top = line.unwrap_or(1);
        // A command names a line, so declarations that share one get one lens.
        if !offered.insert(line) {
            continue;
        }
        if let Some((job, _)) = jobs.iter().find(|(_, at)| *at == line) {
            lenses.push((top, commands::cancel(&format!("{} · Cancel", job.status()), &file.uri, job.id)));
            busy_lines.extend(line);
            continue;
        }
        lenses.push((top, commands::run(&run_title(item), &file.uri, line, false)));
        // The summary of a group that is the whole file would only repeat the file's.
        let is_whole_file = |group: &Item| items.iter().all(|other| group.bytes.contains(&other.bytes.start));
        if item.is_none_or(|item| item.kind == Kind::Group && !is_whole_file(item)) {
            lenses.extend(summary(file, item, &notes).into_iter().map(|command| (top, command)));
        }
    }

    // One declaration in a loop is many tests. Notes come worst first, and the first speaks for the rest.
    let mut spoken = HashSet::new();
    for note in notes.iter().filter(|note| !busy_lines.contains(&note.line)) {
        if spoken.insert((note.line, note.topic)) {
            lenses.extend(note.lenses.iter().map(|command| (note.line, command.clone())));
        }
    }
    lenses.sort_by_key(|(line, _)| *line);
    let lens = |(line, command)| CodeLens { range: file.range(line), command: Some(command), data: None };
    lenses.into_iter().map(lens).collect()
}

/// None stands for the file.
pub fn run_title(item: Option<&Item>) -> String {
    let noun = item.map_or("file", |item| if item.kind == Kind::Test { "test" } else { "group" });
    format!("Deflake this {noun}")
}

/// The verdicts of a group's tests, or the file's, in a few words.
fn summary(file: &File, group: Option<&Item>, notes: &[Note]) -> Vec<Command> {
    let inside = |line| group.is_none_or(|group| (group.first_line..=group.last_line).contains(&line));
    let mut troubles = BTreeMap::<_, Vec<_>>::new();
    let mut stable = Vec::new();
    for note in notes.iter().filter(|note| inside(note.line) && note.current) {
        match (note.topic, &note.diagnostic) {
            (Topic::Verdict, None) => stable.push(note),
            (Topic::Verdict, Some(_)) => troubles.entry("failing test").or_default().push(note.line),
            (Topic::Leak, _) => troubles.entry("leak").or_default().push(note.line),
            _ => {}
        }
    }
    if let Some(&first) = troubles.values().flatten().min() {
        let counts: Vec<_> = troubles.iter().map(|(noun, lines)| text::count(lines.len(), noun)).collect();
        return vec![commands::show(&counts.join(", "), &file.uri, first)];
    }
    let judged: HashSet<_> = stable.iter().map(|note| note.line).collect();
    let mut tests = file.source.outline().tests().filter(|test| inside(test.first_line));
    if stable.is_empty() || !tests.all(|test| judged.contains(&test.first_line)) {
        return Vec::new();
    }
    let line = group.map(|group| group.first_line);
    let against_suite = stable.iter().all(|note| note.against_suite);
    let verdict = commands::run(
        &format!("{} stable", text::count(stable.len(), "test")),
        &file.uri,
        line,
        against_suite,
    );

    let next = (group.is_none() && !against_suite)
        .then(|| commands::run(commands::WHOLE_SUITE, &file.uri, line, true));
    [verdict].into_iter().chain(next).collect()
}
