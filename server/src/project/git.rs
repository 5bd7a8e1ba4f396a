//! Asking git.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use camino::Utf8Path;

/// Runs git in `directory` and returns what it printed. A failure carries git's own words.
pub fn output(directory: &Utf8Path, arguments: &[&str]) -> Result<Vec<u8>> {
    let output = Command::new("git")
        .args(arguments)
        .current_dir(directory)
        // Without this, a mere `git status` rewrites the user's index.
        .env("GIT_OPTIONAL_LOCKS", "0")
        .stdin(Stdio::null())
        .output()
        .context("cannot run git")?;
    ensure!(
        output.status.success(),
        "`git {}` failed: {}",
        shell_words::join(arguments),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(output.stdout)
}

pub fn text(directory: &Utf8Path, arguments: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(directory, arguments)?).into_owned())
}
