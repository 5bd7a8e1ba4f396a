//! `deflake leaks accept`

use anyhow::{Result, ensure};

use super::{CLEAN, output, run};
use crate::job::known_leaks::KnownLeaks;
use crate::job::{LeakPolicy, Request};
use crate::project::Target;
use crate::text::count;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the tests and add their leaks to the baseline, so that only new ones fail
    Accept {
        /// Test files or folders [default: spec and test]
        #[arg(value_name = "PATH")]
        paths: Vec<String>,
        #[command(flatten)]
        runs: run::Runs,
        /// Also forget the leaks of these test files that are gone
        #[arg(long)]
        prune: bool,
    },
}

pub fn run(Command::Accept { paths, runs, prune }: Command) -> Result<u8> {
    let (project, targets) = Target::resolve(&paths)?;
    let mut known = KnownLeaks::load(&project)?;
    let found = run::investigate(&project, &Request { leaks: LeakPolicy::Accept, ..runs.request(targets) })?;
    ensure!(found.complete, "the runs were cut short, so the baseline is unchanged");
    let (added, removed) = known.accept(&found, prune)?;
    let forgot = if prune { format!(", forgot {removed}") } else { String::new() };
    output::print(&format!(
        "{}: accepted {}{forgot}\n",
        project.config.leaks.baseline,
        count(added, "new leak")
    ))?;
    Ok(CLEAN)
}
