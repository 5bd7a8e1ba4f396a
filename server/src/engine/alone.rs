//! Why a test fails with no other test before it.

use indexmap::IndexSet;

use super::case::{self, Case, names};
use super::contrast::{Contrast, ROUNDS, Seeds, contrast};
use super::minimise::minimise;
use super::question::{Answer, Question, Way};
use super::search::{Found, Search};
use super::{fresh, probe, tally};
use crate::model::*;

/// Tests that are run before one that has never passed, in case it needs one of them.
const POSSIBLE_SETTERS: usize = 200;
/// Leftovers that are also taken away one at a time.
const LONE_RESIDUES: usize = 5;

impl Case<'_> {
    /// It failed in at least one of the trials in `alone`.
    pub fn explain_alone(
        &mut self,
        test: &TestRef,
        finding: &mut Finding,
        alone: &[Outcome],
        failing: &[&Outcome],
    ) -> Result<(), Stop> {
        let failed: Vec<_> =
            alone.iter().filter(|outcome| tally::failure_in(outcome, test).is_some()).collect();
        let seeds: Vec<_> = failed.iter().map(|outcome| outcome.seed).collect();
        let rate = finding.isolated_runs.unwrap_or_default();
        let fresh::Checked { command, contradicts } =
            fresh::check(self.lab, &Question::Fails(test.clone()), &case::alone(test), &seeds, rate)?;
        finding.verdict = Verdict::FailsOnItsOwn;
        finding.culprits.iter_mut().for_each(|culprits| culprits.command = Some(command.clone()));
        let never_alone = rate.failures == rate.total;
        let mut never_again = never_alone;
        let mut cause = None;
        let hangs = failed.iter().all(|outcome| case::timed_out(outcome, test));
        if !hangs {
            cause = self.residue(test)?;
            if cause.is_none() && never_alone {
                cause = self.setters(test)?;
            }
            if cause.is_none() {
                cause = probe::failing_test(self, test, alone, &mut never_again)?;
            }
            self.search_other_errors(test, finding, &failed, failing)?;
        }
        let never = never_again && finding.runs.failures == finding.runs.total;
        let passed = |run: &&Outcome| tally::failure_in(run, test).is_none();
        let only_at_first = never_again && self.runs.iter().skip_while(passed).all(|run| !passed(&run));
        let mut cause = cause.unwrap_or_else(|| unexplained(never, hangs));
        if cause.kind == CauseKind::Unknown && only_at_first && finding.runs.failures > 0 && !hangs {
            cause.summary = "It passed at first, and has failed ever since, in new processes too. An earlier run probably \
                             changed something that lasts: see `git status`, and any database or service that it uses."
                .into();
        }
        if contradicts && matches!(cause.kind, CauseKind::Always | CauseKind::Unknown) {
            cause.kind = CauseKind::Unknown;
            cause.summary = "It fails alone in deflake's trials, but passed each time that its plain command ran. It \
                             may depend on how its process is started, such as on its command line or its parent."
                .into();
        }
        cause.command.get_or_insert(command);
        if let Some(other) = finding.cause.take() {
            cause.summary += &format!(" Another of its errors has a cause of its own. {}", other.summary);
        }
        finding.cause = Some(cause);
        Ok(())
    }

    fn residue(&self, test: &TestRef) -> Result<Option<Cause>, Stop> {
        let changes = self.runs.iter().flat_map(Outcome::changes).filter(|change| !change.reset);
        let left = self.lab.runner.strays(test).into_iter().chain(changes.filter_map(Change::residue));
        let left: Vec<_> = left.collect::<IndexSet<_>>().into_iter().collect();
        let scratch = left.iter().any(|residue| matches!(residue, Residue::File(_)));
        let without = |residue: &[Residue]| Trial {
            conditions: Conditions { scratch, without: residue.to_vec(), ..Conditions::default() },
            seed: self.lab.new_seed(),
            ..case::alone(test)
        };
        let cures = |residue: &[Residue]| {
            Ok::<_, Stop>(self.lab.ask(&Question::Passes(test.clone()), &without(residue))? == Answer::Yes)
        };
        self.lab.stage(format!("running {} without what earlier runs left", test.name), 2 * ROUNDS);
        // Taking all away may also take a file that the test needs.
        let mut found = (!left.is_empty() && cures(&left)?).then(|| minimise(&left, cures)).transpose()?;
        for one in left.chunks(1).take(if left.len() > 1 { LONE_RESIDUES } else { 0 }) {
            if found.is_none() && cures(one)? {
                found = Some(one.to_vec());
            }
        }
        let Some(left) = found else { return Ok(None) };
        let found = contrast(
            self.lab,
            &Question::Fails(test.clone()),
            &without(&[]),
            &[without(&left)],
            Seeds::Vary,
        )?;
        Ok(matches!(found, Contrast::Holds { .. }).then(|| self.residue_cause(&left)))
    }

    fn residue_cause(&self, left: &[Residue]) -> Cause {
        let leaves = |result: &&TestResult| {
            result
                .changes
                .iter()
                .any(|change| !change.reset && change.residue().is_some_and(|it| left.contains(&it)))
        };
        let leaver =
            self.runs.iter().flat_map(|run| &run.results).find(leaves).map(|result| result.test.clone());
        let by = leaver.map_or("an earlier process".into(), |test| names(&[test]));
        let states: Vec<_> = left.iter().map(Residue::to_string).collect();
        let files = left.iter().filter_map(Residue::file).map(Into::into);
        Cause {
            kind: CauseKind::Residue,
            summary: format!(
                "It fails on what {by} left behind, and passes without it: {}. Clear that away, and have the test \
                 clean up, or set `reset` in deflake.toml.",
                states.join(", ")
            ),
            files: files.collect(),
            state: Some(states.join(", ")),
            ..Cause::default()
        }
    }

    fn setters(&self, test: &TestRef) -> Result<Option<Cause>, Stop> {
        let question = Question::Passes(test.clone());
        let mut passing: Vec<_> =
            self.runs.iter().filter(|run| question.answer(run) == Answer::Yes).collect();
        let run_last = if passing.is_empty() { self.run_last(test)? } else { None };
        passing.extend(run_last.iter().filter(|run| question.answer(run) == Answer::Yes));
        passing.sort_by_key(|run| run.before(test).len());
        for run in passing.into_iter().take(2) {
            let set = match (Search { case: self, question: &question, test, run }).find()? {
                Found::Set(set) => set,
                Found::Alone(_) => break,
                Found::NotAgain | Found::Unproved => continue,
            };
            let mut needs: Vec<_> = set.files.iter().map(|file| format!("{file} is loaded")).collect();
            needs.extend((!set.tests.is_empty()).then(|| format!("{} has run", names(&set.tests))));
            let summary =
                format!("It passes only once {}. Have it set up what it needs itself.", needs.join(" and "));
            let (tests, files) = (set.tests, set.files);
            return Ok(Some(Cause {
                kind: CauseKind::NeedsSetter,
                summary,
                tests,
                files,
                ..Cause::default()
            }));
        }
        Ok(None)
    }

    /// The test after those that change state and those of its file, if some of them never yet came before it.
    fn run_last(&self, test: &TestRef) -> Result<Option<Outcome>, Stop> {
        let Some(run) = self.runs.first() else { return Ok(None) };
        let others = || run.results.iter().filter(|result| result.test != *test);
        let changers = others().filter(|result| result.changes.iter().any(|change| !change.reset));
        let neighbours = others().filter(|result| result.test.load_file == test.load_file);
        let chosen: IndexSet<_> =
            changers.chain(neighbours).map(|result| &result.test).take(POSSIBLE_SETTERS).collect();
        let tried = |run: &Outcome| run.before(test).iter().filter(|it| chosen.contains(&it.test)).count();
        if self.runs.iter().any(|run| tried(run) == chosen.len()) {
            return Ok(None);
        }
        let (own_group, mut order): (Vec<_>, Vec<_>) =
            chosen.into_iter().cloned().partition(|it| it.group == test.group);
        order.sort_by_key(|other| other.load_file == test.load_file);
        order.extend(own_group.into_iter().chain([test.clone()]));
        let trial =
            Trial { watch: self.watch(), files: run.files.clone(), ..Trial::of(order, self.lab.new_seed()) };
        self.lab.run(&trial).map(Some)
    }

    /// An error that it never had alone may have a culprit all the same.
    fn search_other_errors(
        &mut self,
        test: &TestRef,
        finding: &mut Finding,
        alone: &[&Outcome],
        failing: &[&Outcome],
    ) -> Result<(), Stop> {
        let own: Vec<_> = alone.iter().filter_map(|outcome| tally::failure_in(outcome, test)).collect();
        let is_new =
            |failure: &Failure| !own.iter().any(|own| tally::same_words(&own.message, &failure.message));
        let candidates = failing.iter().filter(|run| !case::timed_out(run, test));
        let mut new =
            candidates.filter_map(|run| Some((*run, tally::failure_in(run, test).filter(|it| is_new(it))?)));
        let Some((run, failure)) = new.next() else { return Ok(()) };
        let same_line = own.iter().any(|own| Way::of(own).fits(failure));
        let way = if same_line { Way::exactly(failure) } else { Way::of(failure) };
        let question =
            Question::FailsAs { test: test.clone(), way, known: own.into_iter().map(Way::of).collect() };
        match (Search { case: self, question: &question, test, run }).find()? {
            Found::Set(set) => self.blame(&question, *set, run, finding),
            _ => Ok(()),
        }
    }
}

fn unexplained(never_passed: bool, hangs: bool) -> Cause {
    let summary = match (never_passed, hangs) {
        (true, true) => "It timed out every time, alone too. It is broken, not flaky.",
        (true, false) => {
            "It failed every time, in over 20 trials: alone too, and at other dates. It is broken, not flaky."
        }
        (false, true) => {
            "It times out now and then, alone too. Look for a wait that can miss what it waits for."
        }
        (false, false) => {
            "It fails with no test before it, and neither the seed, the date nor the machine's load decides when. \
             Look for a race, a service outside the process, or chance that no seed controls, such as SecureRandom."
        }
    };
    let kind = if never_passed { CauseKind::Always } else { CauseKind::Unknown };
    Cause { kind, summary: summary.into(), ..Cause::default() }
}
