//! The Rubies that version managers have installed, found by their folders alone.

use std::cmp::Reverse;
use std::env;

use camino::{Utf8Path, Utf8PathBuf};

use super::{folder, home};

pub struct Install {
    pub manager: &'static str,
    prefix: Utf8PathBuf,
}

/// Each manager's newest first. If `ruby_on_path` is a shim, its manager leads.
pub fn all(ruby_on_path: Option<&Utf8Path>) -> Vec<Install> {
    let shims = ruby_on_path.and_then(Utf8Path::parent).filter(|folder| folder.ends_with("shims"));
    let behind_shim = shims.and_then(Utf8Path::parent).map(Utf8Path::to_owned);
    let is_mise = behind_shim.as_ref().is_some_and(|root| root.ends_with("mise"));
    let mise = env::var("MISE_DATA_DIR").map(Utf8PathBuf::from).ok();
    let homes = [
        ("rbenv", behind_shim.clone(), "versions"),
        (if is_mise { "mise" } else { "asdf" }, behind_shim, "installs/ruby"),
        ("rbenv", folder("RBENV_ROOT", ".rbenv"), "versions"),
        (
            "mise",
            mise.or_else(|| Some(folder("XDG_DATA_HOME", ".local/share")?.join("mise"))),
            "installs/ruby",
        ),
        ("asdf", folder("ASDF_DATA_DIR", ".asdf"), "installs/ruby"),
        ("chruby", home(), ".rubies"),
        ("chruby", Some("/opt".into()), "rubies"),
        ("rvm", folder("rvm_path", ".rvm"), "rubies"),
        ("rvm", Some("/usr/local/rvm".into()), "rubies"),
    ];
    let mut installs = Vec::new();
    for (manager, root, below) in homes {
        let prefixes = root.map(|root| children(&root.join(below))).unwrap_or_default();
        let mut found: Vec<_> = prefixes.into_iter().map(|prefix| Install { manager, prefix }).collect();
        found.retain(|install| install.ruby().is_file());
        found.sort_by_cached_key(|install| Reverse(install.rank()));
        installs.extend(found);
    }
    installs
}

impl Install {
    pub fn name(&self) -> &str {
        self.prefix.file_name().unwrap_or_default()
    }

    pub fn ruby(&self) -> Utf8PathBuf {
        self.prefix.join("bin/ruby")
    }

    /// The folders that the manager would put first on PATH, and the variables that it would set.
    pub fn activate(&self, gemset: Option<&str>) -> (Vec<Utf8PathBuf>, Vec<(String, String)>) {
        let mut gem_homes = self.gem_homes(gemset);
        gem_homes.retain(|folder| folder.is_dir());
        // The GEM_HOME that chruby or RVM set for another Ruby holds extensions that this one cannot load.
        let inherits_other_gems =
            ["RUBY_ROOT", "MY_RUBY_HOME"].iter().any(|name| env::var_os(name).is_some());
        if !gem_homes.is_empty() || inherits_other_gems {
            gem_homes.extend(children(&self.prefix.join("lib/ruby/gems")));
        }
        let gem_path = gem_homes.iter().map(|folder| folder.as_str()).collect::<Vec<_>>().join(":");
        let variables = gem_homes.first().map_or_else(Vec::new, |first| {
            vec![("GEM_HOME".into(), first.to_string()), ("GEM_PATH".into(), gem_path)]
        });
        (gem_homes.iter().chain([&self.prefix]).map(|folder| folder.join("bin")).collect(), variables)
    }

    fn gem_homes(&self, gemset: Option<&str>) -> Vec<Utf8PathBuf> {
        let name = self.name();
        match (self.manager, home(), self.prefix.ancestors().nth(2)) {
            ("chruby", Some(home), _) => {
                let version = version_of(&self.ruby()).unwrap_or_else(|| name.to_owned());
                let (engine, version) = version.split_once('-').unwrap_or(("ruby", &version));
                vec![home.join(".gem").join(engine).join(version)]
            }
            ("rvm", _, Some(root)) => {
                let own = gemset.map_or(name.to_owned(), |gemset| format!("{name}@{gemset}"));
                vec![root.join("gems").join(own), root.join(format!("gems/{name}@global"))]
            }
            _ => Vec::new(),
        }
    }

    /// Orders 3.3.10 above 3.3.9, and any release above a preview.
    fn rank(&self) -> (bool, Vec<u32>) {
        let is_release = !["preview", "rc", "dev"].iter().any(|word| self.name().contains(word));
        let numbers = self.name().split(|character: char| !character.is_ascii_digit());
        (is_release, numbers.filter_map(|number| number.parse().ok()).collect())
    }
}

/// Reads the version from the `rbconfig.rb` that was installed with this executable.
pub fn version_of(ruby: &Utf8Path) -> Option<String> {
    let ruby = ruby.canonicalize_utf8().ok()?;
    let prefix = ruby.ancestors().nth(2)?;
    let lib = prefix.join("lib");
    let debian = lib.join(format!("{}-linux-gnu/ruby", env::consts::ARCH));
    let series =
        [lib.join("ruby"), debian, prefix.join("lib64/ruby")].map(|folder| children(&folder)).concat();
    let folders = series.into_iter().flat_map(|folder| [children(&folder), vec![folder]].concat());
    let configurations =
        folders.filter_map(|folder| std::fs::read_to_string(folder.join("rbconfig.rb")).ok());
    configurations.into_iter().find_map(|configuration| {
        let setting = |name: &str| {
            let line = configuration.split_once(&format!("CONFIG[\"{name}\"] = \""))?.1;
            Some(line.split_once('"')?.0)
        };
        // Debian keeps several series side by side, each with an executable named after it.
        let series = format!("{}.{}", setting("MAJOR")?, setting("MINOR")?);
        let name = ruby.file_name()?;
        (name == "ruby" || name == format!("ruby{series}"))
            .then_some(format!("{series}.{}", setting("TEENY")?))
    })
}

fn children(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
    folders.map(camino::Utf8DirEntry::into_path).collect()
}
