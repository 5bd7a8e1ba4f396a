//! Asking git.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};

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

/// The top folder of the work tree, as git sees it.
pub fn top(directory: &Utf8Path) -> Result<Utf8PathBuf> {
    let top = text(directory, &["rev-parse", "--show-toplevel"])?;
    Ok(Utf8Path::new(top.trim_end_matches('\n')).canonicalize_utf8()?)
}

/// Like [`top`], without starting git, which may be missing or refuse another user's repository.
pub fn folder_around(path: &Utf8Path) -> Option<&Utf8Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// The full id of the commit that `name` stands for, if the repository has it.
pub fn commit(directory: &Utf8Path, name: &str) -> Option<String> {
    let question = ["rev-parse", "--verify", "-q", "--end-of-options", &format!("{name}^{{commit}}")];
    Some(text(directory, &question).ok()?.trim().to_owned())
}
