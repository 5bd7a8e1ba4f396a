//! What a front end asks for.

use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;

use crate::model::{Investigation, Probes};
use crate::project::Target;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// With none, `test/` and `spec/`. If any has a line, only the tests on lines are reported.
    pub targets: Vec<Target>,
    /// Reports only the tests with these keys, if there are any.
    pub only_keys: Vec<String>,
    /// If that is one test, it is under suspicion, as one that a line names is.
    pub suspects_the_test: bool,
    /// Reports only the tests of these files, if there are any.
    pub only_files: Vec<Utf8PathBuf>,
    /// None: 1 for a replay, else the project's setting.
    pub runs: Option<usize>,
    pub budget: Option<Duration>,
    pub seed: Option<u32>,
    /// A list of ids, or a report, whose order to replay.
    pub order: Option<Utf8PathBuf>,
    /// The same for workers that ran meanwhile. Those that had a failure are replayed too.
    pub other_workers: Vec<Utf8PathBuf>,
    /// Tests that failed in that order, each a key and a message. A report says so itself, and a list of ids cannot.
    pub failures: Vec<(String, String)>,
    pub probes: Probes,
    pub leaks: LeakPolicy,
    /// Also runs each reported test alone, and twice in one process, although it has not failed.
    pub new_tests: bool,
    /// Keeps the runs out of the history.
    pub unrecorded: bool,
    /// Stores only what probes have found, as the runs are too few to replace what is known.
    pub keeps_only_forced: bool,
    /// Made with [`Probes::Later`]. This job does only the probing that it left.
    pub earlier: Option<Arc<Investigation>>,
    pub shard: Option<Shard>,
    pub settings: Settings,
}

impl Request {
    /// The probing that this request, made with [`Probes::Later`], has left to do.
    pub fn probing_after(self, found: Investigation) -> Request {
        Request {
            probes: Probes::OnSuspects,
            leaks: LeakPolicy::Off,
            unrecorded: true,
            keeps_only_forced: true,
            earlier: Some(Arc::new(found)),
            ..self
        }
    }
}

/// How test processes are started.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// None: the project's setting.
    pub jobs: Option<usize>,
    pub timeout: Option<Duration>,
    pub cold: bool,
    /// As under the project's own runner, tests use the databases themselves, and what they leave stays.
    pub in_place: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum LeakPolicy {
    #[default]
    Fail,
    Warn,
    Off,
    /// Shows the leaks of the baseline too.
    #[value(skip)]
    Accept,
}

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    /// Whether the item at this position, from 0, is this shard's.
    pub fn owns(self, position: usize) -> bool {
        position % self.count == self.index - 1
    }
}

impl std::str::FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        text.split_once('/')
            .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }))
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or_else(|| "expected K/N with K from 1 to N, such as 2/3".into())
    }
}
