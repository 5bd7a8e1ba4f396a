//! The last resort: an editor started from a desktop icon lacks the PATH that the user's shell sets up.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::Toolchain;
use crate::model::Cancel;
use crate::project::child;

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// Sets our answers apart from whatever the start-up files print.
const MARK: &str = "__deflake__";
const VARIABLES: [&str; 3] = ["PATH", "GEM_HOME", "GEM_PATH"];

/// Asks once for each project.
pub fn ask(root: &Utf8Path) -> Option<Toolchain> {
    static ANSWERS: Mutex<BTreeMap<Utf8PathBuf, Option<Toolchain>>> = Mutex::new(BTreeMap::new());
    ANSWERS.lock().ok()?.entry(root.to_owned()).or_insert_with(|| toolchain(root)).clone()
}

fn toolchain(root: &Utf8Path) -> Option<Toolchain> {
    let shell = std::env::var("SHELL").ok()?;
    let printed = print_variables(&shell, root)?;
    let mut values = VARIABLES.into_iter().zip(printed.split(MARK).skip(1).map(str::trim));
    let mut toolchain = Toolchain::on(values.next()?.1.into(), root, &format!("the login shell, {shell}"));
    toolchain.env = values
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    toolchain.ruby.is_some().then_some(toolchain)
}

fn print_variables(shell: &str, root: &Utf8Path) -> Option<String> {
    // Valid in sh, zsh and fish alike.
    let script = VARIABLES.map(|name| format!("echo {MARK}; /usr/bin/printenv {name}; ")).concat();
    // A file, since a daemon that the shell starts could hold a pipe open for ever.
    let answer = tempfile::NamedTempFile::new().ok()?;
    let mut command = Command::new(shell);
    command.args(["-i", "-l", "-c", &format!("{script}echo {MARK}")]).current_dir(root);
    command.stdin(Stdio::null()).stdout(answer.reopen().ok()?).stderr(Stdio::null());
    child::run_within(&mut command, TIME_LIMIT, &Cancel::default()).ok()??;
    crate::text::read(answer.path().try_into().ok()?).ok()
}
