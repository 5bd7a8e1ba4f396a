//! Two tests that run at once must not cost the user a file that they both leave alone when they run in turn.

use super::*;

const KEPT: [&str; 3] = ["data.txt", "config/settings.rb", "themes/dark.css"];

/// The other test empties `out`, and writes `out/it`.
#[track_caller]
fn assert_nothing_is_lost(body: &str) {
    let project = minitest(&format!(
        r#"require "fileutils"
           class A < Minitest::Test
             def setup = FileUtils.rm_rf("out").then {{ FileUtils.mkdir_p("out") }}
             def test_writes = File.write("out/it", "other")
             def test_risks
               {body}
             end
           end"#
    ));
    KEPT.iter().for_each(|file| project.write(file, "mine"));
    let ran = run(&project, "test -n 1 --probe concurrent --leaks off");
    for file in KEPT {
        let text = std::fs::read_to_string(project.root.join(file)).unwrap_or_default();
        assert_eq!(text, "mine", "{file}, after {body}");
    }
    ran.exits(0);
}

#[test]
fn no_other_worker_writes_through_a_tests_link() {
    for link in ["symlink", "link"] {
        assert_nothing_is_lost(&format!(r#"File.{link}(File.expand_path("data.txt"), "out/it")"#));
    }
}

#[test]
fn no_other_worker_removes_what_a_test_has_moved_aside() {
    for path in ["data.txt", "config/settings.rb", "themes"] {
        assert_nothing_is_lost(&format!(
            r#"File.rename("{path}", "out/it"); File.rename("out/it", "{path}")"#
        ));
    }
}

#[test]
fn no_other_worker_removes_a_tests_backup() {
    assert_nothing_is_lost(
        r#"FileUtils.cp("data.txt", "out/it"); File.write("data.txt", ""); FileUtils.cp("out/it", "data.txt")"#,
    );
}

#[test]
fn a_test_that_keeps_a_file_in_memory_is_still_found_to_disturb_its_reader() {
    let project = minitest(
        r#"class A < Minitest::Test
             def test_reads = assert_equal("mine", File.read("data.txt"))
             def test_swaps = File.read("data.txt").then { |kept| ["other", kept].each { File.write("data.txt", _1) } }
           end"#,
    );
    project.write("data.txt", "mine");
    let reader = run(&project, "test -n 1 --probe concurrent --leaks off").exits(1).entry("reads");
    assert_eq!(texts(&reader["cause"]["names"]), ["A#test_swaps"]);
    assert_eq!(project.read("data.txt"), "mine");
}
