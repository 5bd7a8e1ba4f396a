//! One child process, with its folder. Dropping it kills the process and all that it started.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use super::backtrace::without_own_frames;
use super::folder::RunFolder;
use super::guardian::{Guarded, Ward};
use super::output::without_marks;
use super::wire::Message;
use crate::framework::Launch;
use crate::platform;
use crate::sync::lock;

/// A test may print without end. Only the end of its output is ever shown.
const MOST_OUTPUT: u64 = 8 << 20;
const TAIL_BYTES: u64 = 4000;
const TAIL_LINES: usize = 20;
const QUOTED_BYTES: usize = 200;
const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
}

pub struct Process {
    pub folder: Utf8PathBuf,
    /// It waits for word from us, and so can be asked to clean up.
    pub can_be_dismissed: bool,
    /// Nothing but its end is waited for, so its messages may lie unread for a moment.
    pub is_unhurried: bool,
    child: Child,
    has_ended: Arc<(Mutex<bool>, Condvar)>,
    family: Option<Guarded>,
    /// Output goes to a file: a grandchild could keep a pipe open for ever.
    output: File,
    events: File,
    unfinished_line: Vec<u8>,
    _run_folder: Arc<RunFolder>,
}

impl Process {
    /// `folder` is from [`RunFolder::for_process`].
    pub fn spawn(
        launch: &Launch,
        words: &[String],
        env: &[(String, String)],
        run_folder: &Arc<RunFolder>,
        folder: Utf8PathBuf,
    ) -> Result<Process> {
        let open = |name| File::options().read(true).append(true).create(true).open(folder.join(name));
        let (output, events) = (open("output")?, open("events")?);
        let (program, arguments) = words.split_first().context("the command is empty")?;
        let cannot_run = || format!("cannot run `{}` in {}", shell_words::join(words), launch.root);
        let mut command = Command::new(
            which::which_in(program, Some(&launch.path), &launch.root).with_context(cannot_run)?,
        );
        command.args(arguments).current_dir(&launch.root).env("PWD", &launch.root).env("PATH", &launch.path);
        if std::env::var_os("SPEC_OPTS").is_some() {
            command.env("SPEC_OPTS", shell_words::join(&launch.spec_options));
        }
        command.envs(launch.overrides.iter().map(|it| (it.variable, "test")));
        command.envs(launch.ruby_env.iter().chain(env).cloned()).env(platform::MARKER, &folder);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let child = platform::in_own_session(&mut command).spawn().with_context(cannot_run)?;
        let family = Some(Guarded::new(Ward::Family { leader: child.id(), marker: folder.to_string() }));
        let has_ended = Arc::<(Mutex<bool>, Condvar)>::default();
        let (id, signal) = (child.id(), has_ended.clone());
        std::thread::spawn(move || {
            platform::await_end(id);
            *lock(&signal.0) = true;
            signal.1.notify_all();
        });
        Ok(Process {
            folder,
            can_be_dismissed: false,
            is_unhurried: false,
            child,
            has_ended,
            family,
            output,
            events,
            unfinished_line: Vec::new(),
            _run_folder: run_folder.clone(),
        })
    }

    pub fn exit(&mut self) -> io::Result<Option<Exit>> {
        Ok(self
            .child
            .try_wait()?
            .map(|status| Exit { code: status.code(), signal: platform::signal_of(status) }))
    }

    /// Sleeps for so long, or until the process ends.
    pub fn pause(&self, longest: Duration) {
        let (has_ended, changed) = &*self.has_ended;
        drop(changed.wait_timeout_while(lock(has_ended), longest, |has_ended| !*has_ended));
    }

    /// The messages that have come since the last call.
    pub fn read(&mut self) -> Result<Vec<Message>> {
        if self.output.metadata()?.len() > MOST_OUTPUT {
            self.output.set_len(0)?;
        }
        self.events.read_to_end(&mut self.unfinished_line)?;
        let Some(end) = self.unfinished_line.iter().rposition(|byte| *byte == b'\n') else {
            return Ok(Vec::new());
        };
        let lines: Vec<_> = self.unfinished_line.drain(..=end).collect();
        let read = |line: &[u8]| {
            serde_json::from_slice(line).with_context(|| {
                let start = String::from_utf8_lossy(&line[..line.len().min(QUOTED_BYTES)]);
                format!("cannot read what the test process reported, `{}`", start.trim_end())
            })
        };
        lines.split_inclusive(|byte| *byte == b'\n').map(read).collect()
    }

    /// Between trials, while nothing writes.
    pub fn clear(&mut self) -> io::Result<()> {
        self.unfinished_line.clear();
        self.output.set_len(0)?;
        self.events.set_len(0)?;
        self.events.rewind()
    }

    /// The last lines of the output, without those that differ from run to run.
    pub fn tail(&mut self) -> String {
        let mut bytes = Vec::new();
        let length = self.output.metadata().map_or(0, |file| file.len());
        let _ = self.output.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES)));
        let _ = (&self.output).take(TAIL_BYTES).read_to_end(&mut bytes);
        let bytes = without_marks(&bytes);
        let text = String::from_utf8_lossy(&bytes);
        let text = without_own_frames(&text);
        let noise = ["Run options:", "Finished in ", "Randomized with seed", "# Running"];
        let telling =
            |line: &&str| !line.trim().is_empty() && !noise.iter().any(|start| line.starts_with(start));
        let lines: Vec<_> = text.lines().filter(telling).collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
    }

    /// Its copies of a server's databases would outlast it. It keeps a receipt for each until it has dropped them.
    fn dismiss(&mut self) {
        let (folder, since) = (self.folder.clone(), Instant::now());
        let has_copies = || {
            folder
                .read_dir_utf8()
                .into_iter()
                .flatten()
                .flatten()
                .any(|it| it.path().extension() == Some("copy"))
        };
        if has_copies() && std::fs::write(folder.join("leave"), "").is_ok() {
            while has_copies() && matches!(self.exit(), Ok(None)) && since.elapsed() < TIME_TO_CLEAN_UP {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.can_be_dismissed {
            self.dismiss();
        }
        drop(self.family.take());
        let _ = self.child.wait();
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}
