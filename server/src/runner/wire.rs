//! What deflake and its Ruby runtime say to each other. Plans go out as words ended by NUL, which Ruby reads
//! without a library; events come back as JSON lines.

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use crate::framework::shims_of;
use crate::model::*;

#[derive(Clone, Default)]
pub struct Plan(Vec<u8>);

impl Plan {
    /// Ruby knows no more of a trial than this. `watch` is "changes", "leftovers" or "nothing".
    pub fn add_trial(&mut self, trial: &Trial, framework: Framework, watch: &str) {
        let plan = self;
        let conditions = &trial.conditions;
        plan.add("seed", trial.seed).add("watch", watch).add_all("file", &trial.files);
        match &trial.order {
            Order::Shuffled => plan.add("order", "shuffled"),
            Order::Configured => plan.add("order", "configured"),
            Order::Imposed(tests) => {
                plan.add("order", "imposed").add_all("test", tests.iter().map(|test| &test.handle))
            }
        };
        if let Watch::Writes(wanted) = &trial.watch {
            plan.add_all("trace", wanted.iter().flat_map(|(test, state)| [&test.handle, state]));
        }
        if let Some(moment) = &conditions.clock {
            plan.add_all("env", ["DEFLAKE_CLOCK", &moment.time, "TZ", &moment.zone]);
        }
        let tables = conditions
            .without
            .iter()
            .filter_map(|it| if let Residue::Rows(table) = it { Some(table) } else { None });
        plan.add_all("shim", shims_of(framework, conditions)).add_all("hide_rows", tables);
        plan.add_all("put_back", &conditions.put_back).add_all("hold", &conditions.hold);
    }

    pub fn add(&mut self, key: &str, value: impl std::fmt::Display) -> &mut Plan {
        self.0.extend(format!("{key}\0{}\0", value.to_string().replace('\0', "\u{FFFD}")).into_bytes());
        self
    }

    pub fn add_all(&mut self, key: &str, values: impl IntoIterator<Item: std::fmt::Display>) -> &mut Plan {
        values.into_iter().fold(self, |plan, value| plan.add(key, value))
    }

    /// Ruby takes the file as soon as it sees it, so it appears whole.
    pub fn write(&self, path: &Utf8Path) -> std::io::Result<()> {
        let unfinished = path.with_extension("new");
        std::fs::write(&unfinished, &self.0)?;
        std::fs::rename(unfinished, path)
    }
}

#[derive(Debug, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Message {
    Booted {
        hazards: Vec<String>,
        files: Vec<Utf8PathBuf>,
        versions: String,
    },
    Loaded {
        files: Vec<Utf8PathBuf>,
    },
    /// How many tests are about to run.
    Planned {
        count: usize,
    },
    Started {
        test: Description,
    },
    Finished(Finished),
    /// A test of a class without a name has started.
    Unnamed,
    Hooks {
        handle: Option<String>,
        changes: Vec<Change>,
    },
    Error {
        failure: Failure,
    },
    Listed {
        test: Description,
    },
    Focused {
        tests: Vec<Description>,
        unnamed: bool,
    },
    Seeds {
        seeds: Vec<u32>,
    },
    Stores {
        stores: Vec<String>,
    },
    Note {
        text: String,
    },
    /// The project asks for tests to run at once.
    Parallel,
    /// ActiveSupport's project-wide order was overridden.
    Reshuffled,
    /// The process has loaded its files, and waits to be let on.
    Waiting,
    Done,
    /// From a warm worker, about its fork.
    Exited {
        code: Option<i32>,
        signal: Option<i32>,
    },
}

#[derive(Debug, Deserialize)]
pub struct Finished {
    pub failure: Option<Failure>,
    pub skipped: bool,
    pub seconds: f64,
    pub changes: Vec<Change>,
    /// RSpec makes up a description while the example runs.
    pub name: Option<String>,
    #[serde(default)]
    pub retried: Vec<Failure>,
}

#[derive(Debug, Deserialize)]
pub struct Description {
    pub handle: String,
    id: String,
    pub name: String,
    /// What the key is made of, if not the name.
    key_name: Option<String>,
    twin: u32,
    #[serde(default)]
    filter: String,
    group: String,
    place: Place,
    /// None if the helper or another test file defined the test.
    load_file: Option<Utf8PathBuf>,
    #[serde(default)]
    tags: Vec<String>,
}

impl Description {
    /// `loaded` are the files of the trial that met the test.
    pub fn into_test(self, framework: Framework, loaded: &[Utf8PathBuf]) -> Test {
        let Description { handle, id, name, key_name, twin, filter, group, place, load_file, tags } = self;
        let home =
            [Some(&place.file), load_file.as_ref()].into_iter().flatten().find(|file| loaded.contains(file));
        let load_file = home.or(loaded.first()).unwrap_or(&place.file).clone();
        let key = test_key(&place.file, key_name.as_ref().unwrap_or(&name), twin);
        Test { handle, id, filter, key, name, framework, place, load_file, group, tags }
    }
}
