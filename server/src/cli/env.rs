//! `deflake env`: what deflake would run, for when something will not.

use std::sync::Mutex;

use anyhow::Result;

use super::{CLEAN, interrupt, output};
use crate::job::{Caller, Settings, Suite};
use crate::model::Event;
use crate::project::Target;
use crate::project::ruby::Toolchain;
use crate::text::{count, inert};

#[derive(clap::Args)]
pub struct Arguments {
    /// Test files or folders [default: spec and test]
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
}

/// Each line is printed as soon as it is known, as a later one may fail.
pub fn run(arguments: Arguments) -> Result<u8> {
    let field =
        |label: &str, value: &str| output::print(&format!("{:<11} {}\n", format!("{label}:"), inert(value)));
    let (project, targets) = Target::resolve(&arguments.paths)?;
    field("root", project.root.as_str())?;
    let toolchain = Toolchain::find(&project)?;
    field(
        "ruby",
        &toolchain.ruby.map_or(toolchain.source.clone(), |ruby| format!("{ruby} ({})", toolchain.source)),
    )?;
    toolchain.note.iter().for_each(|note| output::note(note));
    let (cancel, last_note) = (interrupt::cancel_on_signal()?, Mutex::new(None));
    let listen = |event| {
        if let (Event::Note(note), Ok(mut last)) = (event, last_note.lock()) {
            *last = Some(note);
        }
    };
    for suite in
        Suite::open(&project, &targets, &Settings::default(), Caller { cancel: &cancel, listen: &listen })?
    {
        let take_note = || last_note.lock().ok().and_then(|mut last| last.take());
        let (by_hand, worker) = suite.commands();
        field("framework", &format!("{}, {}", suite.framework, count(suite.files.len(), "file")))?;
        field("command", &format!("{worker} RUNTIME (deflake's own script, in .deflake/run)"))?;
        field("by hand", &by_hand)?;
        take_note();
        let warm = suite.boot()?;
        let reason =
            take_note().unwrap_or("the helper does not load: run the command by hand to see why".into());
        warm.iter().try_for_each(|versions| field("versions", versions))?;
        field("warm start", &if warm.is_some() { "yes".into() } else { format!("no; {reason}") })?;
    }
    Ok(CLEAN)
}
