//! All that differs between operating systems: starting a process in a session, and ending what it started.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, setsid, waitid};

/// Marks a worker's descendants, so that even one that leaves its session can be found. A test's children
/// inherit it, so it is outside the `DEFLAKE_*` names, which tell a process that deflake's runtime is in it.
pub const MARKER: &str = "TEST_PROCESS_OWNER";

/// A locale in which Ruby reads paths as UTF-8.
pub const UTF8_LOCALE: &str = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };

/// The child gets no terminal, as in CI, and a terminal's Ctrl-C does not reach it.
pub fn in_own_session(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is safe to call between fork and exec.
    unsafe { command.pre_exec(|| setsid().map(drop).map_err(Into::into)) }
}

/// A write past `ulimit -f` then fails as any other does. Children would inherit an ignored signal, but not a handler.
pub fn survive_file_size_limit() {
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())
        .expect("SIGXFSZ may be handled");
}

pub fn signal_of(status: ExitStatus) -> Option<i32> {
    status.signal()
}

pub fn signal_name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), Into::into)
}

/// One that has ended, and that nobody has waited for yet, is not.
pub fn is_running(process: u32) -> bool {
    let pid = i32::try_from(process).ok().and_then(rustix::process::Pid::from_raw);
    let exists =
        pid.is_some_and(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH));
    let status = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    exists && !status.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('Z'))
}

/// Returns once this child has ended, and leaves its status to be collected.
pub fn await_end(child: u32) {
    let Some(pid) = Pid::from_raw(child as i32) else { return };
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), options));
}

pub fn kill_group(leader: u32) {
    Pid::from_raw(leader as i32).into_iter().for_each(|leader| _ = kill_process_group(leader, Signal::KILL));
}

/// The status time: unlike the modification time, no program can set it back.
pub fn last_change(path: &camino::Utf8Path) -> Option<std::time::SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let file = path.metadata().ok()?;
    let since_epoch =
        std::time::Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
    Some(std::time::UNIX_EPOCH + since_epoch)
}

/// Kills a session's leader and all that descend from it.
pub fn kill_family(leader: u32, marker: &str) {
    kill_group(leader);
    let mut killed = Vec::new();
    // A process may fork while the list is being read.
    for _ in 0..20 {
        let is_family = |pid: &Pid| session_of(*pid) == leader as i32 || bears_marker(*pid, marker);
        let found: Vec<_> =
            processes().into_iter().filter(|pid| !killed.contains(pid) && is_family(pid)).collect();
        if found.is_empty() {
            return;
        }
        found.iter().for_each(|pid| _ = kill_process(*pid, Signal::KILL));
        killed.extend(found);
    }
}

/// rustix's own cannot return the 0 of a kernel thread.
fn session_of(pid: Pid) -> i32 {
    // SAFETY: it takes and returns plain numbers.
    unsafe { libc::getsid(pid.as_raw_pid()) }
}

#[cfg(target_os = "linux")]
fn processes() -> Vec<Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)).collect()
}

#[cfg(target_os = "linux")]
fn bears_marker(pid: Pid, marker: &str) -> bool {
    let wanted = format!("{MARKER}={marker}");
    let environment = std::fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero())).unwrap_or_default();
    environment.split(|byte| *byte == 0).any(|variable| variable == wanted.as_bytes())
}

#[cfg(not(target_os = "linux"))]
fn processes() -> Vec<Pid> {
    let listing = Command::new("ps")
        .args(["-A", "-o", "pid="])
        .output()
        .map(|output| output.stdout)
        .unwrap_or_default();
    String::from_utf8_lossy(&listing)
        .split_whitespace()
        .filter_map(|pid| Pid::from_raw(pid.parse().ok()?))
        .collect()
}

#[cfg(not(target_os = "linux"))]
fn bears_marker(_pid: Pid, _marker: &str) -> bool {
    false
}

/// Over the last minute.
pub fn load_average() -> f64 {
    let mut load = 0.0;
    // SAFETY: it writes at most the one number that it is given room for.
    unsafe { libc::getloadavg(&mut load, 1) };
    load
}
