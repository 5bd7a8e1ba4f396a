//! pytest lists a test again for each rerun, and a failed attempt that was rerun looks like a pass.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use super::case::{Case, Suite};
use super::{Attempt, Status, Test};

/// `tests.test_cart.TestTotal` is the class `TestTotal` in `tests/test_cart.py`.
pub fn identify(case: &Case, test: &mut Test) {
    let parts: Vec<_> = case.attributes.text("classname").split('.').collect();
    let classes = parts.iter().rev().take_while(|part| part.starts_with(char::is_uppercase)).count();
    let (module, classes) = parts.split_at(parts.len() - classes);
    // Not the `file` attribute: only some settings write it, and for an inherited test it names the base.
    if module.iter().any(|part| !part.is_empty()) {
        test.file = Some(format!("{}.py", module.join("/")).into());
    }
    test.name = classes.iter().copied().chain([test.name.as_str()]).collect::<Vec<_>>().join("::");
    test.line = case.attributes.parse::<u32>("line").map(|from_zero| from_zero.saturating_add(1));
}

#[derive(Clone, Default)]
pub struct Census {
    /// How often each test is listed, and whether its latest case was a failed call.
    listed: Rc<HashMap<u64, (u32, bool)>>,
    /// What each suite's header would count if none of its cases were a rerun.
    totals: HashMap<usize, u64>,
}

impl Census {
    pub fn count(&mut self, suite: &Suite, test: &Test) {
        let attempt = &test.attempts[0];
        let (times, call_failed) = Rc::make_mut(&mut self.listed).entry(hash(suite, test)).or_default();
        // pytest counts a pass and its failed teardown as two, and a failure and its failed teardown as one.
        *self.totals.entry(suite.number).or_default() += match (is_teardown(attempt), *call_failed) {
            (true, true) => 0,
            (true, false) => 2,
            (false, _) => 1,
        };
        *times += 1;
        *call_failed = attempt.status == Status::Fail;
    }
}

/// Tests of which more cases are to come. Under xdist they are not next to each other.
#[derive(Default)]
pub struct Waiting(HashMap<u64, (u32, Vec<Attempt>)>);

impl Waiting {
    /// Gives the test back when its last case has come.
    pub fn add(&mut self, census: &Census, suite: &Suite, mut test: Test) -> Option<Test> {
        let hash = hash(suite, &test);
        let (seen, mut attempts) = self.0.remove(&hash).unwrap_or_default();
        for attempt in test.attempts.drain(..) {
            match attempts.last_mut() {
                Some(call) if call.status == Status::Fail && is_teardown(&attempt) => {
                    call.text = format!("{}\n\n{}", call.text, attempt.text);
                }
                _ => attempts.push(attempt),
            }
        }
        if census.listed.get(&hash).is_some_and(|(times, _)| seen + 1 < *times) {
            self.0.insert(hash, (seen + 1, attempts));
            return None;
        }
        // Reruns are left out of the header, but for those of a teardown, whose call passed.
        let header = suite.attributes.parse::<u64>("tests");
        let has_reruns =
            header.zip(census.totals.get(&suite.number)).is_some_and(|(header, all)| header < *all);
        if let Some((last, earlier)) = attempts.split_last_mut()
            && (has_reruns || is_teardown(last))
        {
            for attempt in earlier.iter_mut().filter(|attempt| attempt.status == Status::Pass) {
                attempt.status = Status::Fail;
            }
        }
        Some(Test { attempts, ..test })
    }
}

fn is_teardown(attempt: &Attempt) -> bool {
    attempt.status == Status::Error
        && ["failed on teardown", "test teardown failure"]
            .iter()
            .any(|words| attempt.message.starts_with(words))
}

fn hash(suite: &Suite, test: &Test) -> u64 {
    let mut hasher = DefaultHasher::new();
    (suite.number, &test.file, &test.name).hash(&mut hasher);
    hasher.finish()
}
