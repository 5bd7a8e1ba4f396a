//! `deflake completions SHELL` and `deflake man FOLDER`, both made from the definitions of the arguments.

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use clap::CommandFactory;

use super::{Arguments, CLEAN, output};

#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// Where the pages go, such as ~/.local/share/man/man1
    folder: Utf8PathBuf,
}

pub fn completions(arguments: Completions) -> Result<u8> {
    // The generator panics if a write fails, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Arguments::command(), "deflake", &mut script);
    output::print(&String::from_utf8(script)?)?;
    Ok(CLEAN)
}

pub fn man(Man { folder }: Man) -> Result<u8> {
    std::fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), &folder))
        .with_context(|| format!("cannot write to {folder}"))?;
    Ok(CLEAN)
}
