//! A second process that cleans up after this one, even after SIGKILL: its input closes when this one ends.

use std::io::{BufRead, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::platform;

/// The first argument with which the binary becomes a guardian.
pub const ARGUMENT: &str = "__guardian";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ward {
    Family { leader: u32, marker: String },
    Folder(Utf8PathBuf),
}

impl Ward {
    fn clean_up(&self) {
        match self {
            Ward::Family { leader, marker } => platform::kill_family(*leader, marker),
            Ward::Folder(path) => drop(std::fs::remove_dir_all(path)),
        }
    }
}

/// Cleans up when dropped. If this process never gets to that, the guardian does.
pub struct Guarded(Ward);

impl Guarded {
    pub fn new(ward: Ward) -> Guarded {
        tell(true, &ward);
        Guarded(ward)
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        self.0.clean_up();
        tell(false, &self.0);
    }
}

pub fn serve() {
    let mut wards = Vec::new();
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        match serde_json::from_str::<(bool, Ward)>(&line) {
            Ok((true, ward)) => wards.push(ward),
            Ok((false, ward)) => wards.retain(|known| *known != ward),
            Err(_) => {}
        }
    }
    // Processes come after the folders that they write to.
    wards.iter().rev().for_each(Ward::clean_up);
}

/// Without a guardian, everything but SIGKILL is still handled, so its failures are no reason to stop.
fn tell(added: bool, ward: &Ward) {
    static GUARDIAN: LazyLock<Mutex<Option<ChildStdin>>> = LazyLock::new(|| Mutex::new(start()));
    if let (Ok(mut guardian), Ok(line)) = (GUARDIAN.lock(), serde_json::to_string(&(added, ward))) {
        guardian.as_mut().map(|input| input.write_all(format!("{line}\n").as_bytes()));
    }
}

fn start() -> Option<ChildStdin> {
    let mut command = Command::new(std::env::current_exe().ok()?);
    command.arg(ARGUMENT).current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command.env_remove(platform::MARKER);
    platform::in_own_session(&mut command).spawn().ok()?.stdin
}
