//! Which code a run tested. A pass and a failure make a flake only on the same code.

use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use sha2::{Digest, Sha256};

use super::Code;
use crate::project::walk::Walk;
use crate::project::{Project, git, layout};
use crate::text;

/// Files that git does not track count only if they look like source, as tests leave all sorts behind.
const SOURCE_EXTENSIONS: [&str; 23] = [
    "rb", "rake", "ru", "gemspec", "erb", "haml", "slim", "jbuilder", "yml", "yaml", "sql", "js", "jsx",
    "mjs", "cjs", "ts", "tsx", "vue", "py", "go", "rs", "java", "kt",
];
const OUTPUT_FOLDERS: [&str; 9] = [
    ".deflake",
    "tmp",
    "log",
    "coverage",
    "node_modules",
    "vendor",
    "target",
    "test-results",
    "playwright-report",
];

/// Outside a project the root is the working directory, which may hold anything.
const WALK_LIMIT: usize = 50_000;

impl Code {
    pub fn of(project: &Project) -> Code {
        WorkTree::of(project).code()
    }

    /// For a run that is over. If a file changed during it, nobody knows what it tested, and its code equals no other.
    pub(super) fn since(project: &Project, start: SystemTime) -> Code {
        let tree = WorkTree::of(project);
        let is_newer = |file: &Utf8PathBuf| {
            tree.top.join(file).metadata().and_then(|file| file.modified()).is_ok_and(|time| time > start)
        };
        if tree.changed.iter().any(is_newer) {
            return Code { commit: tree.commit, tree: Some(super::origin::unique()) };
        }
        tree.code()
    }

    /// A commit as the user names it, in full if this repository has it.
    pub fn named(project: &Project, name: &str) -> Code {
        Code { commit: Some(git::commit(&project.root, name).unwrap_or_else(|| name.to_owned())), tree: None }
    }
}

struct WorkTree {
    top: Utf8PathBuf,
    commit: Option<String>,
    /// From `top`, sorted.
    changed: Vec<Utf8PathBuf>,
}

impl WorkTree {
    fn of(project: &Project) -> WorkTree {
        let mut tree =
            WorkTree::in_git(&project.root).unwrap_or_else(|| WorkTree::without_git(&project.root));
        tree.changed.retain(|file| file.file_name() != Some(layout::QUARANTINE_FILE));
        tree.changed.sort();
        tree.changed.dedup();
        tree
    }

    fn in_git(root: &Utf8Path) -> Option<WorkTree> {
        let commit = git::commit(root, "HEAD")?;
        let top = git::top(root).ok()?;
        let status = git::text(root, &["status", "--porcelain", "-z", "--no-renames", "-uall"]).ok()?;
        let entries = status.split('\0').filter_map(|entry| entry.split_at_checked(3));
        let changed = entries.filter(|(state, file)| *state != "?? " || is_source(Utf8Path::new(file)));
        let changed = changed.map(|(_, file)| file.into()).collect();
        Some(WorkTree { top, commit: Some(commit), changed })
    }

    fn without_git(root: &Utf8Path) -> WorkTree {
        let walk = Walk::source(root, &OUTPUT_FOLDERS).without_hidden().paths().take(WALK_LIMIT);
        let files = walk.filter_map(|(path, _)| Some(path.strip_prefix(root).ok()?.to_owned()));
        WorkTree {
            top: root.to_owned(),
            commit: None,
            changed: files.filter(|file| is_source(file)).collect(),
        }
    }

    fn code(self) -> Code {
        let mut digest = Sha256::new();
        for file in &self.changed {
            let path = self.top.join(file);
            let contents = if path.join(".git").exists() {
                // A submodule. Unlike `git diff`, this does not depend on the user's settings.
                git::output(&path, &["diff-index", "--patch", "--binary", "HEAD"])
                    .ok()
                    .zip(git::commit(&path, "HEAD"))
                    .map(|(diff, head)| [diff, head.into()].concat())
            } else {
                path.is_file().then(|| std::fs::read(&path).ok()).flatten()
            };
            digest.update(format!("{file}\0{:?}\0", contents.as_ref().map(Vec::len)));
            digest.update(contents.unwrap_or_default());
        }
        let tree = (!self.changed.is_empty()).then(|| text::short_hex(&digest.finalize()));
        Code { commit: self.commit, tree }
    }
}

fn is_source(file: &Utf8Path) -> bool {
    let is_in = |folders: &[&str]| file.iter().any(|part| folders.contains(&part));
    let by_name = file.extension().is_some_and(|extension| SOURCE_EXTENSIONS.contains(&extension));
    (by_name || is_in(&["fixtures"])) && !is_in(&OUTPUT_FOLDERS)
}
