//! What a Ruby process is told: its settings, and a plan for each trial.

use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use crate::framework::{BootStep, rows_env, shims_of};
use crate::model::*;

/// Ruby takes the file as soon as it sees it, so it appears whole.
pub fn send(message: &impl Serialize, path: &Utf8Path) -> std::io::Result<()> {
    let unfinished = path.with_extension("new");
    std::fs::write(&unfinished, serde_json::to_vec(message)?)?;
    std::fs::rename(unfinished, path)
}

/// What a process is told as it starts.
#[derive(Default, Serialize)]
pub struct Settings {
    pub framework: Framework,
    pub start: Start,
    /// Set again by the runtime, as a command that enters a container passes none on.
    pub env: Vec<(String, String)>,
    /// What a warm worker loads before it forks.
    pub boot: Vec<BootStep>,
    /// Our signals may not reach the process, so it must end by itself.
    pub watchdog: bool,
    /// Some trial will watch state.
    pub watch: bool,
    /// Where to look for new files after each test, and where only after the run.
    pub folders: Vec<Utf8PathBuf>,
    pub far_folders: Vec<Utf8PathBuf>,
    /// The files to watch for changes, likeliest first.
    pub files: Vec<Utf8PathBuf>,
    /// See [`crate::runner::Options::names_may_vary`].
    pub names_may_vary: bool,
    pub databases: Databases,
    /// See [`Plan::records_only`].
    pub records_only: bool,
}

#[derive(Clone, Default, Serialize)]
pub struct Databases {
    pub r#use: DatabaseUse,
    /// Where the copies lie, if not in the process's own folder.
    pub folder: Option<Utf8PathBuf>,
}

/// A database with real data is refused in each case.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DatabaseUse {
    #[default]
    Originals,
    Copies,
    /// The process ends as soon as it knows its databases.
    Check,
}

/// The part that a process has in a trial on top of what another left.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Leftovers {
    Leave,
    Meet,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// The process is the trial.
    #[default]
    Cold,
    /// It boots once, and forks for each plan.
    Warm,
    /// It is a command of the framework's own, and the runtime only reports on it.
    Observe,
    /// It runs Rails' task `test:prepare`, and no test.
    Prepare,
}

/// All that Ruby knows of a trial.
#[derive(Clone, Default, Serialize)]
pub struct Plan {
    pub seed: u32,
    pub order: Ordering,
    pub files: Vec<Utf8PathBuf>,
    /// Handles, if the order is imposed.
    pub tests: Vec<String>,
    /// Each a handle, and the lines by which to find that test if its name has changed.
    pub sources: Vec<(String, String)>,
    /// The folders and the files that the user named, for RSpec's own patterns to apply to.
    pub folders: Vec<Utf8PathBuf>,
    pub named: Vec<Utf8PathBuf>,
    pub watch: Watching,
    /// Each a test's handle, and a state whose writes to trace in it.
    pub trace: Vec<(String, State)>,
    pub trace_reads: Vec<State>,
    pub watch_loading: Vec<Utf8PathBuf>,
    /// The probes that list each test's sites.
    pub listing: Vec<Probe>,
    /// Each a test's handle, and what to force in it.
    pub forcings: Vec<(String, Force)>,
    pub shims: Vec<&'static str>,
    pub hide_rows: Vec<String>,
    pub put_back: Vec<State>,
    /// How many of the last tests are victims.
    pub victims: usize,
    pub hold: Vec<State>,
    /// Other workers run meanwhile, and must not share a database with this one.
    pub report_stores: bool,
    pub ask: Option<Ask>,
    /// For the shims.
    pub env: Vec<(String, String)>,
    /// Fixture sets that every test is made to declare.
    pub add_fixtures: Vec<String>,
    pub leftovers: Option<Leftovers>,
    /// See [`Trial::preload`].
    pub preload: bool,
    pub queue: Option<Queue>,
    /// The output is read: see [`crate::runner::output`].
    pub marks_output: bool,
    /// The options of SPEC_OPTS that choose RSpec's formatters.
    pub formatters: Vec<String>,
    /// Outranks the pool's usual setting, for a process that starts with this plan.
    #[serde(skip)]
    pub databases: Option<Databases>,
}

/// A [`Forcing`], as `ruby/probes/probe.rb` takes it.
#[derive(Clone, Serialize)]
pub struct Force {
    pub probe: Probe,
    pub sites: Option<Vec<String>>,
    pub variant: Variant,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partner: Option<Partner>,
}

#[derive(Clone, Serialize)]
pub struct Partner {
    pub name: String,
    /// For a shell. It runs the test as another worker.
    pub command: String,
}

/// One worker's part in a run of several.
#[derive(Clone, Serialize)]
pub struct Queue {
    /// Shared by the workers. Its file `order` lists the test files in the order in which they are to be taken.
    pub folder: Utf8PathBuf,
    /// The worker's, from 0.
    pub index: usize,
    /// Its process takes the place of one that died.
    pub is_late: bool,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ordering {
    #[default]
    Shuffled,
    Configured,
    Imposed,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Watching {
    Nothing,
    /// Only rows and files, which outlast the process.
    #[default]
    Leftovers,
    Changes,
    Everything,
}

/// What to do once the files are loaded, in place of running their tests at once.
#[derive(Clone, Serialize)]
#[serde(tag = "for", rename_all = "snake_case")]
pub enum Ask {
    /// The tests on each of these lines, or with none, all tests.
    List { lines: Vec<Place> },
    /// Seeds under which the framework gives the imposed order.
    Seeds { count: usize },
    /// Run them once a file named `go` appears.
    Wait,
    /// The fixture sets that fill these tables.
    FixtureTables { tables: Vec<String> },
    /// A test of each class that declares this set.
    FixtureLoaders { set: String },
}

impl Plan {
    /// It is the project's own run, and asks for nothing but results. Its process starts sooner.
    pub fn records_only(&self) -> bool {
        matches!((self.order, self.watch), (Ordering::Configured, Watching::Nothing))
    }

    pub fn of(trial: &Trial, framework: Framework, watch: Watching) -> Plan {
        let conditions = &trial.conditions;
        let (order, tests) = match &trial.order {
            Order::Shuffled => (Ordering::Shuffled, &[][..]),
            Order::Configured => (Ordering::Configured, &[][..]),
            Order::Imposed(tests) => (Ordering::Imposed, &tests[..]),
        };
        let traced = if let Watch::Writes(wanted) = &trial.watch { &wanted[..] } else { &[] };
        let tables = conditions
            .without
            .iter()
            .filter_map(|it| if let Residue::Rows(table) = it { Some(table.clone()) } else { None });
        Plan {
            seed: trial.seed,
            preload: trial.preload,
            order,
            files: trial.files.clone(),
            tests: tests.iter().map(|test| test.handle.clone()).collect(),
            watch,
            trace: traced.iter().map(|(test, state)| (test.handle.clone(), state.clone())).collect(),
            listing: conditions.probing.listing.clone(),
            env: rows_env(&conditions.rows).collect(),
            add_fixtures: conditions.rows.added_fixtures.clone(),
            shims: shims_of(framework, conditions).collect(),
            hide_rows: tables.collect(),
            trace_reads: if let Watch::Reads(states) = &trial.watch { states.clone() } else { Vec::new() },
            watch_loading: conditions.watch_loading.clone(),
            put_back: conditions.put_back.clone(),
            victims: conditions.fellow_victims + 1,
            hold: conditions.hold.clone(),
            ..Plan::default()
        }
    }
}
