//! Each host's documented rules, and git as the referee for the patterns that GitHub shares with it.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{CodeOwners, Host, parse};
use crate::project::git;

fn owners(host: Host, text: &str, file: &str) -> String {
    CodeOwners { prefix: "".into(), sections: parse(text, host) }.owners(file.into()).join(" ")
}

#[test]
fn github_rules() {
    let cases = [
        ("* @all\n*.rb @ruby #@not\n", "a/b.rb", "@ruby"),
        ("/spec/ @a\n/spec/own\n", "spec/own/b.rb", ""),
        ("spec/* @a\n", "spec/deep/b.rb", ""),
        ("spec/a @a\n", "x/spec/a/b.rb", ""),
        ("spec/ @a\n", "x/spec/a/b.rb", "@a"),
        ("**/logs @a x@example.com\r\n", "x/logs/a", "@a x@example.com"),
        ("/my\\ spec/ @a\n", "my spec/a", "@a"),
        ("/Spec/ @a\n", "spec/a", ""),
        ("* @all\n!a.rb\n[ab].rb @range\na.rb nobody\n*.{rb,js} @braces\n", "a.rb", "@all"),
    ];
    for (text, file, expected) in cases {
        assert_eq!(owners(Host::GitHub, text, file), expected, "{text:?} on {file}");
    }
}

#[test]
fn gitlab_rules() {
    let cases = [
        ("* @all\n[Tests][2] @tests\nspec/\n[More]\n*.rb @ruby\n", "spec/a.rb", "@all @tests @ruby"),
        ("[Tests] @a\nspec/\n[TESTS] @b\n*.rb\n", "spec/a.rb", "@b"),
        ("spec/a.rb @a # ask @b\n", "x/spec/a.rb", "@a @b"),
        ("/spec @a\n", "spec/a.rb", ""),
        ("/spec/** @a\n", "spec/deep/a.rb", ""),
        ("!a.rb\n*.rb @a\n[Other]\n* @b\n", "a.rb", "@b"),
        ("\\#a.rb @@maintainer\n", "#a.rb", "@@maintainer"),
    ];
    for (text, file, expected) in cases {
        assert_eq!(owners(Host::GitLab, text, file), expected, "{text:?} on {file}");
    }
    let protects =
        |text| CodeOwners { prefix: "".into(), sections: parse(text, Host::GitLab) }.protects("a".into());
    assert!(!protects("^[Tests]\n* @a\n") && protects("^[Tests]\n* @a\n[tests]\n"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), cases: 48, ..ProptestConfig::default() })]

    #[test]
    fn github_patterns_agree_with_gitignore(
        pattern in r"/?((a|b|\*|\*\*)/){0,2}(a|b|a\*|\?|\*\.rb)/?",
        files in prop::collection::vec(r"([ab]/){0,3}(a|b|ab\.rb)", 12),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let root = camino::Utf8Path::from_path(folder.path()).unwrap();
        git::output(root, &["init", "--quiet", "--template="]).unwrap();
        std::fs::write(root.join(".gitignore"), &pattern).unwrap();
        let question = ["-c", "core.excludesFile=", "check-ignore"].into_iter().chain(files.iter().map(String::as_str));
        let ignored = git::text(root, &question.collect::<Vec<_>>()).unwrap_or_default();
        for file in &files {
            let is_owned = !owners(Host::GitHub, &format!("{pattern} @a"), file).is_empty();
            prop_assert_eq!(is_owned, ignored.lines().any(|line| line == file), "{}", file);
        }
    }

    #[test]
    fn no_text_panics(text in r"([\[\]^!#@*/\\{}é a-b\t]{0,12}\r?\n){0,6}") {
        for host in [Host::GitHub, Host::GitLab] {
            prop_assert!(owners(host, &text, "a/b").split_whitespace().all(super::is_owner));
        }
    }
}
