//! A confirmed set of culprits, worked up into a cause: the state, the hook, the command.

use super::case::{Case, names};
use super::question::{Answer, Question};
use super::search::Set;
use super::{fresh, prove};
use crate::model::*;

impl Case<'_> {
    /// `run` is the run in which the set was found.
    pub fn blame(
        &mut self,
        question: &Question,
        set: Set,
        run: &Outcome,
        finding: &mut Finding,
    ) -> Result<(), Stop> {
        let command = match fresh::show_in_order(self.lab, question, &set.trial, set.rate)? {
            Some(command) => command,
            None => self.lab.runner.command(&self.trial_of(run)),
        };
        let states = if self.task.leaks { prove::states(self, question, &set)? } else { Vec::new() };
        self.leaks.prove(self.lab, &set, &states)?;
        let mut group_wide = Vec::new();
        for culprit in &set.tests {
            if self.is_group_wide(question, &set, culprit, &states)? {
                group_wide.push(culprit.clone());
            }
        }
        self.culprits.extend(set.tests.iter().cloned());
        finding.cause = Some(Cause {
            kind: if set.tests.is_empty() { CauseKind::LoadedFile } else { CauseKind::Polluter },
            summary: self.summary(&set, &states, !group_wide.is_empty()),
            tests: set.tests.clone(),
            files: set.files,
            state: (!states.is_empty()).then(|| states.join(", ")),
            command: Some(command.clone()),
        });
        finding.culprits =
            Some(Culprits { tests: set.tests, command: Some(command), group_wide, ..Culprits::default() });
        Ok(())
    }

    /// Either the group's hook was seen to write the state, or two other tests of the group do as well.
    fn is_group_wide(
        &self,
        question: &Question,
        set: &Set,
        culprit: &TestRef,
        states: &[String],
    ) -> Result<bool, Stop> {
        let by_hook =
            |(test, change): &(_, Change)| *test == Some(culprit.clone()) && states.contains(&change.state);
        if set.witness.hook_changes.iter().any(by_hook) {
            return Ok(true);
        }
        let own_line = states.iter().find_map(|state| self.leaks.place(culprit, state));
        let Order::Imposed(order) = &set.trial.order else { return Ok(false) };
        let tests = self.runs.iter().take(1).flat_map(|run| &run.results).map(|result| &result.test);
        let siblings: Vec<_> =
            tests.filter(|test| test.group == culprit.group && !order.contains(test)).take(2).collect();
        let writes_elsewhere = |test: &&TestRef| {
            states
                .iter()
                .any(|state| self.leaks.place(test, state).is_some_and(|place| Some(place) != own_line))
        };
        if siblings.len() < 2 || siblings.iter().any(writes_elsewhere) {
            return Ok(false);
        }
        for sibling in siblings {
            let swapped =
                order.iter().map(|test| if test == culprit { sibling } else { test }).cloned().collect();
            let trial = Trial { order: Order::Imposed(swapped), watch: Watch::Results, ..set.trial.clone() };
            if self.lab.ask(question, &trial)? != Answer::Yes {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn summary(&self, set: &Set, states: &[String], by_hook: bool) -> String {
        let files = set.files.iter().map(|file| file.as_str()).collect::<Vec<_>>().join(" and ");
        if set.tests.is_empty() {
            return format!("It fails once {files} is loaded, although no test of that file runs.");
        }
        let mut summary = format!("It fails after {}", names(&set.tests));
        if !files.is_empty() {
            summary += &format!(", with {files} loaded");
        }
        summary += if by_hook { ". A hook of that group is to blame, and not the test itself." } else { "." };
        if states.is_empty() {
            return summary + " No state that deflake watches explains it.";
        }
        let written = states.iter().map(|state| {
            let place = set.tests.iter().rev().find_map(|test| self.leaks.place(test, state));
            place.map_or(state.clone(), |place| format!("{state} (written at {place})"))
        });
        format!("{summary} Putting back {} cures it.", written.collect::<Vec<_>>().join(" and "))
    }
}
