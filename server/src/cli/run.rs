//! `deflake [run] PATH[:LINE]...`

use anyhow::{Result, bail};

#[derive(clap::Args)]
pub struct Arguments {
    /// Test files or folders
    #[arg(value_name = "PATH[:LINE]")]
    paths: Vec<String>,
}

pub fn run(_arguments: Arguments) -> Result<u8> {
    bail!("the engine is not built yet")
}
