//! For new tests, which pass so far: each alone, and twice in one process.

use super::Findings;
use super::case::{self, Case};
use super::contrast::{Contrast, ROUNDS, Seeds, contrast};
use super::question::{Answer, Question};
use super::search::Set;
use crate::model::*;

const RUNS_ALONE: usize = 3;

pub fn vet(case: &mut Case, findings: &mut Findings) -> Result<(), Stop> {
    for finding in
        findings.values_mut().filter(|finding| finding.verdict == Verdict::Stable && finding.runs.total > 0)
    {
        let Some(test) = finding.test.clone() else { continue };
        let alone = case.run_alone(&test, finding, RUNS_ALONE)?;
        if case::fails_in(&alone, &test) {
            (finding.verdict, finding.complete) = (Verdict::Failed, false);
            case.explain_alone(&test, finding, &alone, &[])?;
        } else {
            run_twice(case, &test, finding)?;
        }
        finding.complete = true;
    }
    Ok(())
}

fn run_twice(case: &mut Case, test: &TestRef, finding: &mut Finding) -> Result<(), Stop> {
    let question = Question::Fails(test.clone());
    let twice =
        Trial { watch: case.watch(), ..Trial::of(vec![test.clone(), test.clone()], case.lab.new_seed()) };
    case.lab.stage(format!("running {} twice", test.name), 1);
    let outcome = case.lab.run(&twice)?;
    let Some(failure) = outcome.results.iter().find_map(TestResult::failure) else { return Ok(()) };
    super::tally::add_error(finding, failure, outcome.seed);
    (finding.verdict, finding.complete) = (Verdict::Failed, false);
    case.lab.stage(format!("confirming that {} breaks itself", test.name), 2 * ROUNDS);
    if question.answer(&outcome) == Answer::Yes
        && let Contrast::Holds { rate, witness } =
            contrast(case.lab, &question, &twice, &[case::alone(test)], Seeds::Vary)?
    {
        let set = Set { tests: vec![test.clone()], files: Vec::new(), trial: twice, rate, witness: *witness };
        case.blame(&question, set, &outcome, finding)?;
        finding.verdict = Verdict::OrderDependent;
        return Ok(());
    }
    case.examine(test, finding, &[&outcome])
}
