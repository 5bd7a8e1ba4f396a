//! What each kind of job does. Each returns one line for the user, as a longer message makes Neovim wait for a key.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use camino::Utf8PathBuf;
use lsp_types::MessageType;

use super::Job;
use crate::findings::StoredPatch;
use crate::fix::{self, Case, Effort, Rig, Wanted};
use crate::job::{self, Request};
use crate::lsp::notes;
use crate::lsp::server::Session;
use crate::model::{Ailment, Cure, Investigation, Probes, Recheck, Standing, Verdict};
use crate::sync::lock;
use crate::{history, report, text};

#[derive(Clone)]
pub enum Task {
    Investigate,
    /// Tries the stored causes and leaks again, and searches for nothing.
    Verify,
    /// Proves a patch, and has the editor make it.
    Fix,
    /// The subject is a CI report or a list of ids.
    Replay {
        order: Utf8PathBuf,
        seed: Option<u32>,
    },
    /// Goes on probing the tests of a job that began at this time, and whose verdicts are already shown.
    Probe(Box<Request>, SystemTime),
    /// Replays the test process in which the test with this key was last flaky, on whichever machine.
    ReplayFlake {
        key: String,
    },
    /// Proves patches for what an earlier job found, so that they are ready as quick fixes.
    Prepare(Arc<Vec<Case<'static>>>),
}

impl Task {
    pub fn is_same(&self, other: &Task) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    pub fn is_in_background(&self) -> bool {
        matches!(self, Task::Prepare(_) | Task::Probe(..))
    }
}

pub struct Turn<'a> {
    pub session: &'a Session,
    pub job: &'a Job,
    pub rig: Rig<'a>,
}

impl Turn<'_> {
    pub fn run(&self) -> Result<Option<String>> {
        Ok(Some(match &self.job.task {
            Task::Investigate => self.check_and_investigate()?,
            Task::Verify => verdicts(&self.verify(Wanted::CausesAndLeaks)?),
            Task::Fix => self.fix()?,
            Task::Replay { order, seed } => {
                let settings = self.rig.settings.clone();
                self.investigate(&Request {
                    order: Some(order.clone()),
                    seed: *seed,
                    settings,
                    ..Request::default()
                })?
            }
            Task::Probe(request, clicked) => return self.probe(request, *clicked),
            Task::ReplayFlake { key } => {
                let Turn { session, job, rig } = self;
                let order = Some(history::save_order_of_flake(rig.project, key)?);
                let request = job.subject.request(&session.workspace, rig.project, &job.settings)?;
                self.investigate(&Request { order, runs: None, ..request })?
            }
            Task::Prepare(cases) => {
                self.remember(&fix::propose(self.rig.project, cases, Wanted::CausesAndLeaks, self.effort()));
                return Ok(None);
            }
        }))
    }

    /// A run of one file may never meet a culprit that is in another, so a known cause is tried first.
    fn check_and_investigate(&self) -> Result<String> {
        let Turn { session, job, rig } = self;
        // What keeps the tests from running is for the investigation to report.
        let rechecks = self.verify(Wanted::Causes).unwrap_or_default();
        let own = job.subject.test(&session.workspace, rig.project).filter(|_| !job.subject.suite);
        let fails = |it: &&Recheck| {
            matches!(it.standing, Standing::Fails { .. }) && Some(&it.test.place) == own.as_ref()
        };
        match rechecks.iter().find(fails) {
            _ if rig.caller.cancel.is_cancelled() => Ok("cancelled".into()),
            Some(_) => Ok("still fails, for the cause that is known".into()),
            None => self.investigate_then_probe(job.subject.request(
                &session.workspace,
                rig.project,
                &job.settings,
            )?),
        }
    }

    fn investigate(&self, request: &Request) -> Result<String> {
        let found = self.find(request)?;
        self.prepare_fixes(&found);
        Ok(summary(self.job, &found))
    }

    fn investigate_then_probe(&self, request: Request) -> Result<String> {
        let (request, started) = (Request { probes: Probes::Later, ..request }, SystemTime::now());
        let found = self.find(&request)?;
        let (summary, cases) = (summary(self.job, &found), cases_of(&found));
        if found.complete {
            let probe = Task::Probe(Box::new(request.probing_after(found)), started);
            // The newest runs first, and a patch for a known cause is wanted sooner than a new finding.
            let mut queue = lock(&self.session.jobs.queue);
            [probe].into_iter().chain(cases).for_each(|task| queue.queue_in_background(self.job, task));
        }
        Ok(summary)
    }

    /// Says nothing unless it has found something.
    fn probe(&self, request: &Request, clicked: SystemTime) -> Result<Option<String>> {
        let Rig { project, caller, warm, .. } = self.rig;
        if self
            .job
            .subject
            .path
            .metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|saved| saved > clicked)
        {
            return Ok(None);
        }
        let started = SystemTime::now();
        let found = job::investigate(project, request, caller, warm)?.only_forced();
        if found.findings.is_empty() {
            return Ok(None);
        }
        self.session.workspace.remember(request.finished(project, &found, started));
        self.prepare_fixes(&found);
        Ok(Some(format!("a probe made {} fail", text::count(found.findings.len(), "test"))))
    }

    fn prepare_fixes(&self, found: &Investigation) {
        if let Some(task) = cases_of(found).filter(|_| found.complete) {
            lock(&self.session.jobs.queue).queue_in_background(self.job, task);
        }
    }

    fn find(&self, request: &Request) -> Result<Investigation> {
        let (Rig { project, caller, warm, .. }, started) = (self.rig, SystemTime::now());
        let found = job::investigate(project, request, caller, warm)?;
        self.session.workspace.remember(request.finished(project, &found, started));
        lock(&self.session.early_findings).clear();
        Ok(found)
    }

    fn verify(&self, wanted: Wanted) -> Result<Vec<Recheck>> {
        let (workspace, project, started) = (&self.session.workspace, self.rig.project, SystemTime::now());
        let (known, target) =
            (workspace.knowledge(&project.root), self.job.subject.target(workspace, project)?);
        let rechecks = fix::verify(self.rig, &known.findings, &[target], wanted)?;
        workspace.amend(&project.root, |findings| findings.add_rechecks(project, &rechecks, started));
        Ok(rechecks)
    }

    fn fix(&self) -> Result<String> {
        let Turn { session, job, rig: Rig { project, .. } } = self;
        let target = job.subject.target(&session.workspace, project)?;
        let mut cases = fix::recall(project, &session.workspace.knowledge(&project.root).findings, &[target]);
        if cases.is_empty() {
            let found = self.find(&job.subject.request(&session.workspace, project, &job.settings)?)?;
            cases = Case::all_of(&found).into_iter().map(Case::into_owned).collect();
        }
        let (cures, patch) = fix::propose_as_one(project, &cases, Wanted::CausesAndLeaks, self.effort());
        self.remember(&cures);
        let Some(cure) = cures.iter().find(|cure| cure.verified).or(cures.first()) else {
            return Ok("no test failed and nothing leaked, so there is nothing to fix".into());
        };
        if job.cancel.is_cancelled() || !cure.verified {
            return Ok(if job.cancel.is_cancelled() { "cancelled".into() } else { cure.summary.clone() });
        }
        let edit = notes::edit(&session.workspace, &project.root, &StoredPatch::new(&cure.title, &patch));
        Ok(match edit.map(|edit| session.editor.apply(&cure.title, edit)) {
            Some(true) => format!("{} (verified)", cure.title),
            Some(false) => format!("“{}” is verified, and ready as a quick fix", cure.title),
            None => "the code changed while its patch was being proved: try again".into(),
        })
    }

    fn remember(&self, cures: &[Cure]) {
        for cure in cures.iter().filter(|cure| !cure.verified && !self.job.cancel.is_cancelled()) {
            self.session.editor.log(MessageType::INFO, &report::cure::cure(cure));
        }
        self.session.workspace.amend(&self.rig.project.root, |findings| findings.add_cures(cures));
    }

    fn effort(&self) -> Effort<'_> {
        Effort { settings: self.rig.settings, deadline: None, caller: self.rig.caller }
    }
}

fn cases_of(found: &Investigation) -> Option<Task> {
    let cases: Vec<_> = Case::all_of(found).into_iter().map(Case::into_owned).collect();
    (!cases.is_empty()).then(|| Task::Prepare(Arc::new(cases)))
}

/// The worst answer speaks for all, and a cause before a leak.
fn verdicts(rechecks: &[Recheck]) -> String {
    let worst =
        rechecks.iter().min_by_key(|it| (it.standing.is_cured(), matches!(it.ailment, Ailment::Leak(_))));
    match worst {
        None => "no cause is known here, so there is nothing to verify".into(),
        Some(Recheck { ailment: Ailment::Leak(state), standing, .. }) => {
            format!("{} {state}", if standing.is_cured() { "no longer leaks" } else { "still leaks" })
        }
        Some(recheck) => report::cure::standing(&recheck.standing),
    }
}

fn summary(job: &Job, found: &Investigation) -> String {
    let failing = found.findings.iter().filter(|finding| finding.verdict != Verdict::Stable).count();
    let leaks = found.findings.iter().chain(&found.culprit_findings).map(|finding| finding.leaks.len()).sum();
    let counts = [(failing, "failing test"), (leaks, "leak")];
    let counts: Vec<_> =
        counts.iter().filter(|(n, _)| *n > 0).map(|&(n, noun)| text::count(n, noun)).collect();
    let runs = text::count(found.runs.len(), "run");
    match () {
        _ if found.runs.is_empty() => "cancelled".into(),
        _ if !found.complete => format!("stopped after {runs}"),
        _ if !counts.is_empty() => counts.join(", "),
        _ if job.subject.suite || !matches!(job.task, Task::Investigate) => format!("clean in {runs}"),
        _ => format!("clean in {runs}; try the whole suite"),
    }
}
