//! The files and folders of a project that git would not ignore, and which of them are mere by-products.

use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use ignore::gitignore::Gitignore;
use regex::Regex;

/// Paths start at the root, and are sorted as Ruby sorts them.
#[derive(Debug, Default)]
pub struct Tree {
    pub files: Vec<Utf8PathBuf>,
    pub folders: Vec<Utf8PathBuf>,
}

impl Tree {
    /// What is in `folder`, which counts even if it is itself ignored.
    pub fn under(root: &Utf8Path, folder: &Utf8Path) -> Tree {
        let mut walk = ignore::WalkBuilder::new(root.join(folder));
        // What a folder above the repository ignores is no concern of the project's, unless it is a monorepo's.
        walk.hidden(false).ignore(false).require_git(false).parents(folder != "" || is_in_repository(root));
        walk.filter_entry(|entry| {
            ![".git", ".deflake", "node_modules"].iter().any(|name| entry.file_name() == *name)
        });
        let mut tree = Tree::default();
        for entry in walk.build().flatten() {
            let Some(path) = entry.path().strip_prefix(root).ok().and_then(Utf8Path::from_path) else {
                continue;
            };
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            if !path.starts_with("vendor/bundle") {
                if is_folder { &mut tree.folders } else { &mut tree.files }.push(path.to_owned());
            }
        }
        tree.files.sort_by(|one, other| one.as_str().cmp(other.as_str()));
        tree.folders.sort();
        tree
    }
}

/// Logs, caches, coverage output, screenshots and databases' own files: what any test run writes.
pub fn is_by_product(path: &Utf8Path) -> bool {
    static BY_PRODUCT: LazyLock<Regex> = LazyLock::new(|| {
        let folders = r"(^|/)(logs?|coverage|\.?cache|\.[\w-]*cache|screenshots|capybara|\.bundle)(/|$)|(^|/)tmp/(pids|sockets)";
        let reports =
            r"^(test|spec)/reports(/|$)|(^|/)(\.rspec_status|examples\.txt|\.byebug_history|Gemfile\.lock)$";
        let files = r"\.log(\.\d+)?$|\.sqlite3?(-\w+)?$|\.db-(wal|shm|journal)$|(^|/)(local|development)_secret\.txt$|^tmp$";
        Regex::new(&[folders, reports, files].join("|")).unwrap()
    });
    BY_PRODUCT.is_match(path.as_str())
}

/// By the `.gitignore` files from the path's folder up to the top of the repository, and git's global one.
pub fn is_ignored(root: &Utf8Path, path: &Utf8Path) -> bool {
    let path = root.join(path);
    let top = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root);
    let folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let rules = folders
        .map(|folder| (folder, folder.join(".gitignore")))
        .chain([(top, top.join(".git/info/exclude"))]);
    let global =
        ignore::gitignore::gitconfig_excludes_path().and_then(|file| Some((top, file.try_into().ok()?)));
    let verdict = rules.chain(global).find_map(|(folder, file): (_, Utf8PathBuf)| {
        let mut builder = ignore::gitignore::GitignoreBuilder::new(folder);
        builder.add(file);
        let rules = builder.build().unwrap_or_else(|_| Gitignore::empty());
        let found = rules.matched_path_or_any_parents(&path, path.is_dir());
        (!found.is_none()).then(|| found.is_ignore())
    });
    verdict.unwrap_or(false)
}

fn is_in_repository(root: &Utf8Path) -> bool {
    root.ancestors().skip(1).any(|folder| folder.join(".git").exists()) && !root.join(".git").exists()
}
