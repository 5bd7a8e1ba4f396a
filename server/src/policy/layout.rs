//! Where a project keeps its tests: in `spec/` and `test/`, and anywhere beside the source.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::changed::Revision;
use crate::project::outline::Outline;
use crate::project::{Project, ROOT_MARKERS, Target, git};
use crate::text;

pub const TEST_FOLDERS: [&str; 2] = ["spec", "test"];
const SOURCE_FOLDERS: [&str; 2] = ["lib", "app"];
const INSTALLED: [&str; 3] = ["vendor", "node_modules", "tmp"];
const FIXTURES: [&str; 3] = ["fixtures", "dummy", "templates"];

/// The project's own Ruby files, from its root. With a `base`, only the base can cut a nested project off:
/// else a new `.rspec` would hide a folder's tests.
pub fn ruby_files(project: &Project, base: Option<&Revision>) -> Result<Vec<Utf8PathBuf>> {
    let root = &project.root;
    let mut walk = ignore::WalkBuilder::new(root);
    walk.parents(false).ignore(false).require_git(false);
    walk.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != "node_modules");
    let walked = walk
        .build()
        .flatten()
        .filter_map(|entry| Utf8Path::from_path(entry.path().strip_prefix(root).ok()?).map(Into::into));
    // A tracked file counts even if .gitignore names it.
    let tracked = git::text(root, &["ls-files", "-z", "--", "*.rb"]).unwrap_or_default();
    let all: BTreeSet<Utf8PathBuf> = tracked.split_terminator('\0').map(Into::into).chain(walked).collect();

    let mut is_project = HashMap::new();
    let mut files = Vec::new();
    'files: for file in all.iter().filter(|file| file.extension() == Some("rb") && !is_installed(file)) {
        for folder in
            file.ancestors().skip(1).filter(|folder| *folder != "" && !in_test_folder(&folder.join("_")))
        {
            if !is_project.contains_key(folder) {
                is_project.insert(folder, is_nested_project(&root.join(folder), base)?);
            }
            if is_project[folder] {
                continue 'files;
            }
        }
        files.extend(root.join(file).is_file().then(|| file.clone()));
    }
    Ok(files)
}

fn is_nested_project(folder: &Utf8Path, base: Option<&Revision>) -> Result<bool> {
    for marker in ROOT_MARKERS.iter().chain(&[".git"]).filter(|marker| folder.join(marker).exists()) {
        let Some(base) = base.filter(|_| *marker != ".git") else { return Ok(true) };
        if base.has(&folder.join(marker))? || !base.has(folder)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A name alone does not tell: `app/models/ab_test.rb` and `test/test_helper.rb` hold no tests.
pub fn is_test_file(project: &Project, file: &Utf8Path) -> Result<bool> {
    if !has_test_name(file) || is_fixture(file) {
        return Ok(false);
    }
    let is_plain = in_test_folder(file) && !file.file_name().is_some_and(|name| name.starts_with("test_"));
    Ok(is_plain || holds_tests(&text::read(&project.root.join(file))?))
}

pub fn holds_tests(source: &str) -> bool {
    !Outline::of(source).items.is_empty()
}

pub fn has_test_name(file: &Utf8Path) -> bool {
    let stem = file.file_stem().filter(|_| file.extension() == Some("rb")).unwrap_or_default();
    stem.ends_with("_spec") || stem.ends_with("_test") || stem.starts_with("test_") && stem != "test_helper"
}

/// `packs/billing/spec/` is one, and `lib/rack/test/` is not.
pub fn in_test_folder(file: &Utf8Path) -> bool {
    let mut folders = file.parent().into_iter().flatten().take_while(|name| !SOURCE_FOLDERS.contains(name));
    folders.any(|name| TEST_FOLDERS.contains(&name))
}

/// With no targets, everything is.
pub fn is_targeted(file: &Utf8Path, targets: &[Target]) -> bool {
    targets.is_empty() || targets.iter().any(|target| file.starts_with(&target.path))
}

pub fn is_fixture(file: &Utf8Path) -> bool {
    // A generator's templates are under `lib/`, and `spec/templates/` tests them.
    let kinds = if in_test_folder(file) { &FIXTURES[..2] } else { &FIXTURES };
    file.iter().any(|name| kinds.contains(&name))
}

pub fn is_installed(file: &Utf8Path) -> bool {
    file.iter().next().is_some_and(|first| INSTALLED.contains(&first) || first.starts_with('.'))
}
