//! The report that a person reads: findings first, then leaks, then what a clean result rules out.

use std::collections::HashSet;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use camino::Utf8Path;

use super::leaks::{self, Group, LeakView};
use crate::model::*;
use crate::text::{self, count, inert};

const BOLD: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();
const CYAN: Style = AnsiColor::Cyan.on_default();

const ERRORS_SHOWN: usize = 3;
const ERROR_LINES_SHOWN: usize = 12;
const SEEDS_SHOWN: usize = 6;
const LEAKERS_SHOWN: usize = 3;
const LINE_WIDTH: usize = 200;

/// With colour codes, which the output stream drops if it is no terminal. Commands are for `root`, and say so
/// unless the reader is `here`.
pub fn investigation(
    investigation: &Investigation,
    root: &Utf8Path,
    here: &Utf8Path,
    view: LeakView,
) -> String {
    let mut page = Page { text: String::new(), root, elsewhere: root != here };
    let mut failing: Vec<_> =
        investigation.findings.iter().filter(|it| it.verdict != Verdict::Stable).collect();
    failing
        .sort_by_key(|finding| finding.cause.as_ref().is_some_and(|cause| cause.kind() == CauseKind::Always));
    failing.iter().for_each(|finding| page.finding(finding));
    investigation.findings.iter().for_each(|finding| page.can_fail(finding));
    let leaks = leaks::grouped(investigation, view);
    leaks.shown.iter().for_each(|group| page.leak(group));
    page.folded(leaks.folded.len());
    page.summary(investigation, failing.len(), leaks.shown.len() + leaks.folded.len());
    page.text
}

struct Page<'a> {
    text: String,
    root: &'a Utf8Path,
    elsewhere: bool,
}

impl Page<'_> {
    fn finding(&mut self, finding: &Finding) {
        let is_provoked = finding.runs.failures == 0 && finding.cause.iter().any(|it| it.command.is_some());
        let but = if is_provoked { ", but fails on demand" } else { "" };
        self.line(format_args!(
            "{RED}✗{RED:#} {BOLD}{}{BOLD:#}: {}{but}",
            inert(finding.name()),
            failed(finding.runs)
        ));
        finding.test.iter().for_each(|test| self.source(&test.place));
        let alone = finding.isolated_runs.map_or(String::new(), |rate| format!(" (alone: {})", failed(rate)));
        let verdict = if finding.complete { finding.verdict.words() } else { "not known yet" };
        if finding.test.is_some() {
            self.field("verdict", format_args!("{RED}{verdict}{RED:#}{alone}"));
        }
        let culprits = finding.culprits.clone().unwrap_or_default();
        for culprit in &culprits.tests {
            let by_hook =
                if culprits.group_wide.contains(culprit) { ", or any test of its group" } else { "" };
            self.field("culprit", format_args!("{BOLD}{}{BOLD:#}{by_hook}", inert(&culprit.name)));
            self.source(&culprit.place);
        }
        if let Some(cause) = &finding.cause {
            cause
                .state()
                .iter()
                .for_each(|state| self.field("state", format_args!("{YELLOW}{}{YELLOW:#}", inert(state))));
            self.cause(cause);
        }
        finding.errors.iter().take(ERRORS_SHOWN).for_each(|error| self.error(error));
        if finding.errors.len() > ERRORS_SHOWN {
            let more = count(finding.errors.len() - ERRORS_SHOWN, "other error");
            self.line(format_args!("  {FAINT}and {more}: see --format json{FAINT:#}"));
        }
        self.text.push('\n');
    }

    fn can_fail(&mut self, finding: &Finding) {
        for (cause, forced) in finding.can_fail.iter().filter_map(|cause| Some((cause, cause.forced()?))) {
            let when = super::forced::circumstance(forced.forcing.probe);
            self.line(format_args!(
                "{YELLOW}!{YELLOW:#} {BOLD}{}{BOLD:#}: can fail {when}",
                inert(finding.name())
            ));
            finding.test.iter().for_each(|test| self.source(&test.place));
            self.cause(cause);
            self.message("when forced", forced.error_at.as_ref(), &forced.error);
            self.text.push('\n');
        }
    }

    fn cause(&mut self, cause: &Cause) {
        self.field("cause", format_args!("{}", inert(&super::cause::summary(cause))));
        cause.site().into_iter().for_each(|site| self.source(site));
        let cd = if self.elsewhere {
            format!("cd {} && ", crate::text::quoted(self.root.as_str()))
        } else {
            String::new()
        };
        for command in cause.command.iter() {
            self.field("reproduce", format_args!("{CYAN}{}{CYAN:#}", inert(&format!("{cd}{command}"))));
        }
    }

    fn error(&mut self, error: &ErrorGroup) {
        let mut seeds: Vec<_> = error.seeds.iter().take(SEEDS_SHOWN).map(u32::to_string).collect();
        seeds.extend((error.seeds.len() > SEEDS_SHOWN).then(|| "...".into()));
        let label = match seeds.len() {
            0 => "in the report".to_owned(),
            1 => format!("seed {}", seeds[0]),
            _ => format!("seeds {}", seeds.join(", ")),
        };
        self.message(&label, error.place.as_ref(), &error.message);
    }

    fn message(&mut self, label: &str, place: Option<&Place>, message: &str) {
        let at = place.map_or(String::new(), |place| format!(", at {}", inert(&place.to_string())));
        self.line(format_args!("  {FAINT}{label}{at}:{FAINT:#}"));
        for line in text::inert_lines(message).filter(|line| !line.trim().is_empty()).take(ERROR_LINES_SHOWN)
        {
            self.line(format_args!("    {FAINT}│{FAINT:#} {}", text::shortened(&line, LINE_WIDTH)));
        }
    }

    fn leak(&mut self, group: &Group) {
        let (leak, tests, line) = (group[0].1, leaks::tests_of(group), leaks::line_of(group));
        let many = if tests.len() > 1 {
            format!(" {FAINT}({}){FAINT:#}", count(tests.len(), "test"))
        } else {
            String::new()
        };
        let (message, consequence) = (inert(&leak.message), leaks::consequence(leak));
        self.line(format_args!("{YELLOW}! leak:{YELLOW:#} {BOLD}{message}{BOLD:#}{consequence}{many}"));
        line.into_iter().for_each(|place| self.source(place));
        let keys: indexmap::IndexSet<_> = group.iter().map(|(_, leak)| &leak.state).collect();
        if keys.len() > 1 && leak.state.detector == StateKind::Rows {
            let tables: Vec<_> = keys.iter().skip(1).map(|table| inert(&table.label)).collect();
            self.line(format_args!("  {FAINT}and in {}{FAINT:#}", tables.join(", ")));
        } else if keys.len() > 1 {
            self.line(format_args!("  {FAINT}and {}{FAINT:#}", count(keys.len() - 1, "other key")));
        }
        for (finding, leak) in tests.iter().take(LEAKERS_SHOWN) {
            let who = finding
                .test
                .as_ref()
                .map_or("a group's hook, outside of tests".into(), |test| inert(&test.name));
            let runs = (finding.runs.total + finding.runs.skipped).max(leak.runs);
            self.field("by", format_args!("{who} {FAINT}({} of {}){FAINT:#}", leak.runs, count(runs, "run")));
            leak.place.iter().filter(|own| Some(*own) != line).for_each(|own| self.source(own));
        }
        if tests.len() > LEAKERS_SHOWN {
            let others = count(tests.len() - LEAKERS_SHOWN, "other test");
            self.line(format_args!("  {FAINT}and by {others}{FAINT:#}"));
        }
        self.text.push('\n');
    }

    fn folded(&mut self, folded: usize) {
        if folded > 0 {
            let (leaks, them) = (count(folded, "leak"), if folded == 1 { "it" } else { "them" });
            self.line(format_args!(
                "{FAINT}{leaks} that no other test reads: --all-leaks lists {them}.{FAINT:#}\n"
            ));
        }
    }

    fn summary(&mut self, investigation: &Investigation, failing: usize, leaks: usize) {
        let tests = || investigation.findings.iter().filter(|finding| finding.test.is_some());
        let stable: Vec<_> =
            tests().filter(|finding| finding.verdict == Verdict::Stable && finding.runs.total > 0).collect();
        if let Some(least) = stable.iter().map(|finding| finding.runs).min_by_key(|rate| rate.total) {
            let who = match stable.as_slice() {
                [only] => inert(only.name()),
                _ => count(stable.len(), if failing > 0 { "other test" } else { "test" }),
            };
            let (each, bound) =
                (if stable.len() > 1 { " for each" } else { "" }, percent(least.interval().1));
            self.line(format_args!(
                "{GREEN}✓{GREEN:#} {who}: 0 of {} failed: a rate up to {bound} is still possible{each}",
                least.total
            ));
            if failing == 0 {
                self.widen(investigation);
            }
        } else if failing == 0 && investigation.complete && !investigation.runs.is_empty() {
            self.line(format_args!("Every test skipped itself."));
        }
        let cut_short = if investigation.complete { "" } else { ", cut short" };
        self.line(format_args!(
            "{FAINT}{}, {}; {} and {} in {:.1} s{cut_short}{FAINT:#}",
            count(failing, "failing test"),
            count(leaks, "leak"),
            count(investigation.runs.len(), "run"),
            count(investigation.trials.saturating_sub(investigation.runs.len()), "experiment"),
            investigation.duration.as_secs_f64()
        ));
    }

    /// Most polluters are in another file than their victim, so a clean run of one file says little of them.
    fn widen(&mut self, investigation: &Investigation) {
        let results = investigation.runs.iter().flat_map(|run| &run.results);
        let files: HashSet<_> = results.map(|result| &result.test.load_file).collect();
        if files.len() == 1 {
            self.line(format_args!(
                "  {FAINT}Only one file ran. To look for a culprit in other files, name their folder too.{FAINT:#}"
            ));
        }
    }

    fn source(&mut self, place: &Place) {
        let source = text::read(&self.root.join(&place.file)).unwrap_or_default();
        let line = source.lines().nth(place.line.saturating_sub(1) as usize).unwrap_or_default();
        self.line(format_args!(
            "    {FAINT}{} │{FAINT:#} {}",
            inert(&place.to_string()),
            text::shortened(&inert(line.trim()), LINE_WIDTH)
        ));
    }

    fn field(&mut self, label: &str, value: std::fmt::Arguments) {
        self.line(format_args!("  {label}: {value}"));
    }

    fn line(&mut self, line: std::fmt::Arguments) {
        let _ = writeln!(self.text, "{line}");
    }
}

fn failed(rate: Rate) -> String {
    match rate.total {
        0 if rate.skipped > 0 => format!("skipped itself in {}", count(rate.skipped, "run")),
        0 => "did not run".into(),
        total => {
            format!("failed {} of {} ({})", rate.failures, count(total, "run"), percent(rate.fraction()))
        }
    }
}

fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.01 {
        format!("{:.1}%", share * 100.0)
    } else {
        format!("{:.0}%", share * 100.0)
    }
}
