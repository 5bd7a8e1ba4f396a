//! Which Ruby runs the project's tests.

mod installs;
mod login_shell;
mod wanted;

use std::env;
use std::ffi::{OsStr, OsString};

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::{Project, scratch};
use installs::Install;
use wanted::Wanted;

#[derive(Clone, Debug, PartialEq)]
pub struct Toolchain {
    /// The PATH to run `ruby`, `bundle` and `rspec` with.
    pub path: OsString,
    /// Other variables to set, such as GEM_HOME.
    pub env: Vec<(String, String)>,
    pub ruby: Option<Utf8PathBuf>,
    /// How it was found.
    pub source: String,
    /// What the user should hear, such as a wanted version that is not installed.
    pub note: Option<String>,
}

impl Toolchain {
    /// Starts a process only when there is no Ruby on PATH and none in a version manager.
    pub fn find(project: &Project) -> Result<Toolchain> {
        let wanted = Wanted::by_project(&project.root)?;
        let mut toolchain = choose(&project.root, wanted.as_ref());
        toolchain.env.extend(relocated_variables(&project.root));
        Ok(toolchain)
    }

    fn on(path: OsString, root: &Utf8Path, source: &str) -> Toolchain {
        let ruby = which::which_in("ruby", Some(&path), root).ok().and_then(|ruby| ruby.try_into().ok());
        let source = if ruby.is_some() { source } else { "not found" }.to_owned();
        Toolchain { path, env: Vec::new(), ruby, source, note: None }
    }

    fn installed(install: &Install, wanted: &Wanted, path: &OsStr) -> Toolchain {
        let (folders, env) = install.activate(wanted.gemset.as_deref());
        let folders = folders.into_iter().map(Into::into).chain(env::split_paths(path));
        Toolchain {
            path: env::join_paths(folders).unwrap_or_else(|_| path.to_owned()),
            env,
            ruby: Some(install.ruby()),
            source: format!("{} {}, as {} asks", install.manager, install.name(), wanted.source),
            note: None,
        }
    }

    /// None when that cannot be told without running it, as for a shim or a wrapper script.
    fn version(&self) -> Option<String> {
        installs::version_of(self.ruby.as_ref()?)
    }
}

fn choose(root: &Utf8Path, wanted: Option<&Wanted>) -> Toolchain {
    let ambient = Toolchain::on(env::var_os("PATH").unwrap_or_default(), root, "PATH");
    let suits = |wanted: &Wanted| ambient.version().is_some_and(|version| wanted.accepts(&version));
    if ambient.ruby.is_some() && wanted.is_none_or(suits) {
        return ambient;
    }
    let installs = installs::all(ambient.ruby.as_deref());
    let installed = |wanted: &Wanted| {
        let install = installs.iter().find(|install| wanted.names(install.name()));
        let install = install.or_else(|| installs.iter().find(|install| wanted.accepts(install.name())))?;
        Some(Toolchain::installed(install, wanted, &ambient.path))
    };
    if let Some(toolchain) = wanted.and_then(installed) {
        return toolchain;
    }
    let elsewhere = || Wanted::by_default().iter().find_map(installed).or_else(|| login_shell::ask(root));
    let mut toolchain = ambient.ruby.is_none().then(elsewhere).flatten().unwrap_or(ambient);
    toolchain.note = wanted.and_then(|wanted| {
        let instead = match toolchain.version() {
            Some(version) if !wanted.accepts(&version) => format!("; using {version}"),
            None if toolchain.ruby.is_none() => String::new(),
            _ => return None,
        };
        Some(format!("{} asks for Ruby {}, which is not installed{instead}", wanted.source, wanted.version))
    });
    toolchain
}

/// In a scratch copy, an absolute path in one of these would load the original's code.
fn relocated_variables(root: &Utf8Path) -> Vec<(String, String)> {
    let Some((original, copy)) = scratch::origin(root) else { return Vec::new() };
    let relocate = |name: &str| {
        let value = env::var(name).ok()?;
        let moved = value.replace(&format!("{original}/"), &format!("{copy}/"));
        (moved != value).then(|| (name.to_owned(), moved))
    };
    ["BUNDLE_GEMFILE", "RUBYLIB"].into_iter().filter_map(relocate).collect()
}

/// The folder that a variable names, or else the usual one in the home folder.
fn folder(variable: &str, usual: &str) -> Option<Utf8PathBuf> {
    let named = env::var(variable).ok().filter(|value| !value.is_empty());
    named.map(Utf8PathBuf::from).or_else(|| Some(home()?.join(usual)))
}

fn home() -> Option<Utf8PathBuf> {
    env::home_dir()?.try_into().ok()
}
