//! What it takes to call a patch verified. Each error says what spoke against it.

use anyhow::{Context, Result, bail, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexSet;

use super::replay::files_of;
use super::ruby::Kind;
use super::sources::is_helper;
use super::workbench::{Edits, Workbench};
use crate::job::{self, LeakPolicy, Request};
use crate::model::*;
use crate::project::{Target, layout};
use crate::text;

/// Of the files whose tests use a patched helper.
const MOST_USERS: usize = 10;

/// The order or forcing that failed now passes, as often as it had to fail. Returns that number.
pub fn replays(bench: &Workbench, victim: &TestRef, cause: &Cause) -> Result<usize> {
    let (victim, cause) = (bench.moved(victim), bench.moved(cause));
    let reproduction =
        cause.reproduction.as_ref().context("nothing is known that brings the failure back")?;
    match bench.open(files_of(&reproduction.failing))?.replay(&victim, &cause, &[])?.0 {
        Standing::Cured { trials } => Ok(trials),
        Standing::CulpritFails { culprit, .. } => bail!("with the patch, {} does not pass", culprit.name),
        _ => bail!("with the patch, {} does not pass", victim.name),
    }
}

/// A probe that forces in one way may only have been dodged, so it gets to try all its ways on the patched test.
pub fn survives_probe(bench: &Workbench, victim: &TestRef, cause: &Cause, probe: Probe) -> Result<()> {
    let files = cause.reproduction.iter().flat_map(|it| files_of(&it.failing));
    let files: Vec<_> = files.chain([victim.load_file.clone()]).collect();
    let victim = bench.open(files.clone())?.find(&bench.moved(victim)).context("the patch loses the test")?;
    let rig = bench.rig();
    let request = Request {
        targets: Target::whole_files(files),
        only_keys: vec![victim.key.clone()],
        suspects_the_test: true,
        runs: Some(1),
        probes: Probes::Asked(vec![probe]),
        leaks: LeakPolicy::Off,
        unrecorded: true,
        settings: rig.settings.clone(),
        ..Request::default()
    };
    let found = job::investigate(rig.project, &request, rig.caller, rig.warm)?;
    bench.ensure_time()?;
    let finding =
        found.findings.iter().find(|it| it.test.as_ref().is_some_and(|test| test.key == victim.key));
    let is_sound = finding.is_some_and(|it| it.complete && super::fault::causes(it).next().is_none());
    ensure!(is_sound, "with the patch, the {probe} probe still makes {} fail", victim.name);
    Ok(())
}

/// No test of the files that were touched since `earlier` fails or skips because of that. `also` are run with them.
/// Returns the run, in which state was watched.
pub fn spares_neighbours(bench: &mut Workbench, earlier: &Edits, also: &[Utf8PathBuf]) -> Result<Outcome> {
    let touched = bench.touched_since(earlier);
    let framework = |file: &Utf8PathBuf| {
        let source = bench.sources.file(file);
        source.map(|source| crate::framework::framework_of(bench.rig().project, file, &source.text))
    };
    let others = touched.iter().flat_map(|file| tests_of(bench, file, earlier));
    let others = others.filter(|file| framework(file) == also.first().and_then(framework));
    let files: Vec<_> = also.iter().cloned().chain(others).collect::<IndexSet<_>>().into_iter().collect();
    let run = |bench: &Workbench| {
        bench.ensure_time()?;
        let loaded = bench.rig().open(files.clone())?.context("the tests' files are gone")?;
        let first = loaded.tests.first().context("the patched files have no tests")?;
        loaded.run(&Trial { files: files.clone(), seed: 1, watch: Watch::Changes, ..Trial::default() }, first)
    };
    let patched = run(bench)?;
    let passed = |result: &TestResult| matches!(result.status, Status::Passed) && result.retried.is_empty();
    if patched.finished && patched.errors.is_empty() && patched.results.iter().all(passed) {
        return Ok(patched);
    }
    // What fails or skips in this order without the patch is not the patch's doing.
    let edits = bench.edits.clone();
    bench.go_to(earlier)?;
    let control = run(bench);
    bench.go_to(&edits)?;
    let control = control?;
    if patched.errors.len() > control.errors.len() || control.finished && !patched.finished {
        bail!("with the patch, the run fails: {}", Failure::describe_all(&patched.errors));
    }
    for result in patched.results.iter().filter(|result| !passed(result)) {
        let before = control.results.iter().find(|it| it.test.handle == result.test.handle);
        ensure!(before.is_some_and(|it| !passed(it)), "with the patch, {} does not pass", result.test.name);
    }
    Ok(patched)
}

pub fn words(trials: usize, neighbours: &Outcome) -> String {
    format!(
        "in a scratch copy, what failed now passes {}, and the patch breaks none of the {} around it",
        text::count(trials, "time"),
        text::count(neighbours.results.len(), "test"),
    )
}

/// A test file stands for itself, application code for the tests that are named after it, and a helper for some of
/// the tests that use what was edited in it.
fn tests_of(bench: &Workbench, file: &Utf8Path, earlier: &Edits) -> Vec<Utf8PathBuf> {
    let is_test = |path: &Utf8Path| layout::is_test_file(bench.rig().project, path).unwrap_or(false);
    if is_test(file) {
        return vec![file.to_owned()];
    }
    let stem = file.file_stem().unwrap_or_default();
    let names = [format!("{stem}_test.rb"), format!("{stem}_spec.rb"), format!("test_{stem}.rb")];
    let is_namesake = |path: &&Utf8PathBuf| names.iter().any(|name| path.file_name() == Some(name));
    let mut files: Vec<_> = bench.sources.paths().iter().filter(is_namesake).cloned().collect();
    if let (true, Some(now), Some(edit)) = (is_helper(file), bench.sources.file(file), bench.edits.get(file))
    {
        let old = earlier.get(file).map_or(&edit.before, |it| &it.after);
        let edited =
            now.all().filter(|code| !old.contains(code.text())).filter_map(|code| match code.kind() {
                Kind::Method => Some(code.name()),
                _ if code.has_block() => {
                    code.arguments().first().map(|it| it.name()).filter(|it| !it.is_empty())
                }
                _ => None,
            });
        let users = bench.sources.mentioning(&edited.collect::<Vec<_>>(), layout::has_test_name);
        files.extend(users.iter().take(MOST_USERS).map(|user| user.path.clone()));
    }
    files.retain(|file| is_test(file));
    files
}
