//! `deflake lsp`

use anyhow::Result;

#[derive(clap::Args)]
pub struct Arguments {
    /// Changes nothing: the server always speaks on stdin and stdout
    #[arg(long)]
    stdio: bool,
}

/// The protocol asks for exit code 1 when the editor did not shut the server down first.
pub fn run(_: Arguments) -> Result<u8> {
    Ok(if crate::lsp::serve()? { 0 } else { 1 })
}
