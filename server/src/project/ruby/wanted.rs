//! The Ruby version that a project, or a version manager's default, asks for.

use anyhow::Result;
use camino::Utf8Path;

use super::{folder, home};
use crate::text;

/// Within a folder, the first that names a Ruby counts.
const VERSION_FILES: [&str; 6] =
    ["mise.local.toml", "mise.toml", ".mise.toml", ".config/mise.toml", ".tool-versions", ".ruby-version"];
/// `rbenv shell` and its like set these, to overrule the files.
const OVERRIDES: [&str; 3] = ["RBENV_VERSION", "ASDF_RUBY_VERSION", "MISE_RUBY_VERSION"];

pub struct Wanted {
    pub version: String,
    /// RVM's.
    pub gemset: Option<String>,
    /// The file or variable that asks.
    pub source: String,
}

impl Wanted {
    /// The home folder's version file is a default, and does not outrank PATH.
    pub fn by_project(root: &Utf8Path) -> Result<Option<Wanted>> {
        if let Some((name, value)) = OVERRIDES.iter().find_map(|name| Some((name, std::env::var(name).ok()?)))
        {
            return Ok(Wanted::new(&value, name));
        }
        let home = home();
        let folders =
            root.ancestors().take_while(|folder| *folder == root || Some(*folder) != home.as_deref());
        for file in folders.flat_map(|folder| VERSION_FILES.map(|name| folder.join(name))) {
            if file.is_file()
                && let Some(version) = version_in(&file, &text::read(&file)?)
            {
                let gemset = text::read(&file.with_file_name(".ruby-gemset")).ok();
                let gemset = gemset.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
                let wanted = Wanted::new(&version, file.strip_prefix(root).unwrap_or(&file).as_str());
                return Ok(wanted.map(|wanted| Wanted { gemset: wanted.gemset.or(gemset), ..wanted }));
            }
        }
        Ok(None)
    }

    pub fn by_default() -> Vec<Wanted> {
        let files = [
            folder("RBENV_ROOT", ".rbenv").map(|root| root.join("version")),
            folder("XDG_CONFIG_HOME", ".config").map(|config| config.join("mise/config.toml")),
            home().map(|home| home.join(".tool-versions")),
            home().map(|home| home.join(".ruby-version")),
            folder("rvm_path", ".rvm").map(|root| root.join("config/alias")),
        ];
        let read = |file: &Utf8Path| Wanted::new(&version_in(file, &text::read(file).ok()?)?, file.as_str());
        files.iter().flatten().filter_map(|file| read(file)).collect()
    }

    fn new(version: &str, source: &str) -> Option<Wanted> {
        let (version, gemset) =
            version.split_once('@').map_or((version, None), |(v, set)| (v, Some(set.into())));
        let version = plain(version).to_owned();
        (!version.is_empty() && version != "system").then(|| Wanted {
            version,
            gemset,
            source: source.into(),
        })
    }

    /// Whether an install of this name is the very one asked for.
    pub fn names(&self, name: &str) -> bool {
        plain(name) == self.version
    }

    /// `3.3` accepts `3.3.6`, and not `3.30.0`.
    pub fn accepts(&self, name: &str) -> bool {
        let name = plain(name);
        let without_patch_level =
            self.version.split_once("-p").filter(|(_, level)| level.parse::<u32>().is_ok());
        let version = without_patch_level.map_or(self.version.as_str(), |(version, _)| version);
        name.strip_prefix(version).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-']))
            || version == "latest" && name.starts_with(|first: char| first.is_ascii_digit())
    }
}

fn plain(version: &str) -> &str {
    version.strip_prefix("ruby-").unwrap_or(version)
}

fn version_in(file: &Utf8Path, text: &str) -> Option<String> {
    if file.extension() == Some("toml") {
        let settings: toml::Table = text.parse().ok()?;
        let tool = settings.get("tools")?.get("ruby")?;
        let tool = tool.get(0).unwrap_or(tool);
        return Some(tool.get("version").unwrap_or(tool).as_str()?.to_owned());
    }
    let mut lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    let version = match file.file_name()? {
        ".tool-versions" => lines.find_map(|line| line.strip_prefix("ruby")?.strip_prefix([' ', '\t'])),
        "alias" => lines.find_map(|line| line.strip_prefix("default=")),
        _ => lines.find(|line| !line.is_empty()).map(|line| line.trim_start_matches("ruby ")),
    };
    Some(version?.split_whitespace().next()?.to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn every_version_file_gives_its_ruby(
            version in r"(ruby-)?[34]\.[0-9](\.[0-9]{1,2})?",
            (file, form) in prop::sample::select(vec![
                (".ruby-version", "VERSION"),
                (".ruby-version", "ruby VERSION # pinned"),
                (".tool-versions", "rubygems 9\nruby\tVERSION 2.7 # ruby 1"),
                ("alias", "old=2.7\ndefault=VERSION"),
                ("mise.toml", "[tools]\nruby = ['VERSION', '2.7']"),
                ("mise.toml", "tools.ruby = { version = 'VERSION' }"),
            ]),
            above in "(# ruby 2\\.7\n| *\n){0,2}",
            line_end in "\r?\n",
            damage in crate::testing::damage(),
        ) {
            let text = format!("{above}{}\n", form.replace("VERSION", &version)).replace('\n', &line_end);
            let wanted = Wanted::new(&version_in(file.into(), &text).unwrap(), file).unwrap();
            prop_assert!(wanted.names(&version) && wanted.accepts(&(version.clone() + ".1")));
            let longer = format!("{version}0");
            prop_assert!(!wanted.accepts(&longer));
            let damaged = version_in(file.into(), &damage.to_text(&text)).and_then(|it| Wanted::new(&it, file));
            prop_assert!(damaged.is_none_or(|wanted| !wanted.version.is_empty()));
        }
    }
}
