//! A runnable copy of the work tree, for experiments that change files.

mod tree;

use std::fs::{self, File};

use anyhow::{Context, Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use tempfile::TempDir;

use super::{Project, git};

const HOLDER_PREFIX: &str = "deflake-scratch-";
/// Beside the copy, this file names the folder that was copied.
const ORIGIN_FILE: &str = ".deflake-origin";

/// Removed on drop.
pub struct Scratch {
    pub project: Project,
    /// The copy of the repository's top folder, which is above the project in a monorepo.
    top: Utf8PathBuf,
    holder: TempDir,
    /// The system drops the lock when the process dies, which tells an abandoned copy from one in use.
    _lock: File,
}

impl Scratch {
    pub fn copy(project: &Project) -> Result<Scratch> {
        let (holder, lock) = project
            .data_dir()
            .and_then(|data| claim(data.join("scratch").as_std_path()))
            .or_else(|_| claim(&std::env::temp_dir()))
            .context("cannot make a folder for a scratch copy")?;
        let source = tree::Source::survey(&project.root);
        let holder_path = Utf8PathBuf::try_from(holder.path().canonicalize()?)?;
        let top = holder_path.join(source.top.file_name().unwrap_or("project"));
        fs::write(holder_path.join(ORIGIN_FILE), source.top.as_str())?;
        source.copy_to(&top).with_context(|| format!("cannot make a scratch copy in {top}"))?;
        if which::which("git").is_ok() {
            start_repository(&top, &source).context("cannot give the scratch copy its own repository")?;
        }
        let root = top.join(project.root.strip_prefix(&source.top)?).components().collect();
        Ok(Scratch { project: Project { root, ..project.clone() }, top, holder, _lock: lock })
    }

    /// Applies all of a patch or none of it. Its paths start at the project's root or the repository's.
    pub fn apply(&self, patch: &str) -> Result<()> {
        let prefix = format!("--directory={}", self.project.root.strip_prefix(&self.top)?);
        let mut refusal = None;
        for (file, spacing) in self.save(patch)?.iter().zip(["--no-ignore-whitespace", "--ignore-whitespace"])
        {
            // Below the top, git would skip the paths outside that folder, and call it a success.
            for start in [prefix.as_str(), "--directory="] {
                match git::output(&self.top, &["apply", "--whitespace=nowarn", spacing, start, file.as_str()])
                {
                    Ok(_) => return Ok(()),
                    Err(error) => refusal.get_or_insert(error.to_string()),
                };
            }
        }
        let refusal = refusal.unwrap_or_default();
        let words = refusal.split_once("` failed: ").map_or(refusal.as_str(), |(_, words)| words);
        anyhow::bail!("{}", words.replace("error: ", "").replace('\n', "; "))
    }

    /// The files that a patch names, as it spells them. None if git cannot read it.
    pub fn files_of(&self, patch: &str) -> Result<Vec<Utf8PathBuf>> {
        let mut files = Vec::new();
        for file in self.save(patch)? {
            // Of a file that is renamed, each direction tells one name.
            for direction in ["--no-reverse", "--reverse"] {
                let question = ["apply", "--numstat", "-z", direction, file.as_str()];
                let rows = git::text(&self.top, &question).unwrap_or_default();
                files.extend(rows.split('\0').filter_map(|row| Some(row.splitn(3, '\t').nth(2)?.into())));
            }
        }
        Ok(files)
    }

    /// A patch as it is, and with plain line ends: it may have been checked out with others than the files have.
    fn save(&self, patch: &str) -> Result<[Utf8PathBuf; 2]> {
        let holder = Utf8PathBuf::try_from(self.holder.path().to_owned())?;
        let (exact, plain) = (holder.join(".deflake-patch"), holder.join(".deflake-plain-patch"));
        fs::write(&exact, patch)?;
        fs::write(&plain, patch.lines().flat_map(|line| [line.trim_end(), "\n"]).collect::<String>())?;
        Ok([exact, plain])
    }
}

/// For a root inside a scratch copy: the folder that was copied, and its copy.
pub fn origin(root: &Utf8Path) -> Option<(String, &Utf8Path)> {
    let is_holder =
        |folder: &Utf8Path| folder.file_name().is_some_and(|name| name.starts_with(HOLDER_PREFIX));
    let top = root.ancestors().find(|folder| folder.parent().is_some_and(is_holder))?;
    Some((fs::read_to_string(top.with_file_name(ORIGIN_FILE)).ok()?, top))
}

/// Git's hooks export these. They would aim every git, in any folder, at the user's repository.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn forget_repository_variables() {
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"] {
        unsafe { std::env::remove_var(name) };
    }
}

/// Makes a locked folder in `parent`, and clears those that nobody holds any more.
fn claim(parent: &std::path::Path) -> Result<(TempDir, File)> {
    fs::create_dir_all(parent)?;
    for entry in fs::read_dir(parent)?.flatten() {
        let path = entry.path();
        // The origin file is written after the lock is taken, so a folder without it may be brand new.
        if entry.file_name().to_string_lossy().starts_with(HOLDER_PREFIX)
            && path.join(ORIGIN_FILE).exists()
            && let Ok(folder) = File::open(&path)
            && folder.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(&path);
        }
    }
    let holder = tempfile::Builder::new().prefix(HOLDER_PREFIX).tempdir_in(parent)?;
    let lock = File::open(holder.path())?;
    // Where the file system has no locks, the sweep above gets none either.
    let _ = lock.try_lock();
    Ok((holder, lock))
}

/// Stops git's search for a repository at the copy. It borrows the user's objects, which git only reads,
/// so that `git ls-files` in a gemspec answers as it does in the real tree.
fn start_repository(top: &Utf8Path, source: &tree::Source) -> Result<()> {
    let question = ["rev-parse", "--show-object-format", "--git-common-dir", "HEAD"];
    let answer =
        source.is_tracked.then(|| git::text(&source.top, &question).ok()).flatten().unwrap_or_default();
    let [format, common, head] = answer.lines().collect::<Vec<_>>()[..] else {
        return git::output(top, &["init", "--quiet", "--template="]).map(drop);
    };
    git::output(top, &["init", "--quiet", "--template=", &format!("--object-format={format}")])?;
    let (theirs, ours) = (source.top.join(common), top.join(".git"));
    ensure!(ours.is_dir(), "git made no {ours}");
    fs::write(ours.join("objects/info/alternates"), format!("{theirs}/objects\n"))?;
    fs::create_dir_all(ours.join("info"))?;
    for optional in ["shallow", "info/exclude"] {
        let _ = fs::copy(theirs.join(optional), ours.join(optional));
    }
    git::output(top, &["-c", "core.hooksPath=/dev/null", "update-ref", "HEAD", head])?;
    // A partial clone may lack objects; the copy then runs with an empty index.
    let _ = git::output(top, &["-c", "core.hooksPath=/dev/null", "read-tree", "HEAD"]);
    Ok(())
}
