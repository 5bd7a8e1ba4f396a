//! `deflake export`

use std::time::Duration;

use anyhow::Result;

use super::{CLEAN, output};
use crate::history::{self, History};
use crate::project::Project;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only runs this recent, such as 12h or 30d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Only this run, and those named ID.something
    #[arg(long, value_name = "ID")]
    run: Option<String>,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    let store = History::read(&Project::here()?)?;
    let since = arguments.since.map(history::ago);
    // Not `output::stdout`, which would drop some characters from keys.
    let out = std::io::BufWriter::new(std::io::stdout().lock());
    if history::export::write(&store, since, arguments.run.as_deref(), out)? == 0 {
        output::note("there are no attempts to export");
    }
    Ok(CLEAN)
}
