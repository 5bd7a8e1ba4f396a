//! `deflake ci -j`: several workers, and one queue.

use crate::history::*;
use crate::support::servers::Postgres;
use crate::support::{BINARY, Ran, Sandbox};

/// `note` writes a line to a file outside the project. `meet` waits until two processes have called it.
const HELPERS: &str = r##"def note(line) = File.write("../notes", "#{line}\n", mode: "a")
def meet
  File.write("../met-#{Process.pid}", "")
  sleep 0.01 until Dir["../met-*"].size >= 2
end
"##;

fn specs(bodies: &[(&str, &str)]) -> Sandbox {
    let project = Sandbox::new(&[(".rspec", "--require helper"), ("spec/helper.rb", HELPERS)]);
    for (name, body) in bodies {
        project.write(&format!("spec/{name}_spec.rb"), format!("RSpec.describe '{name}' do\n{body}\nend\n"));
    }
    project
}

fn notes(project: &Sandbox) -> Vec<String> {
    let mut lines: Vec<_> = project.read("../notes").lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn workers_share_the_files_and_each_order_can_be_replayed() {
    let project = specs(&[
        ("a", "it('sets') { meet; $euro = true }\nit('prints') { expect($euro).to be_nil }"),
        ("b", "it('meets') { meet; note(ENV['TEST_ENV_NUMBER']) }"),
    ]);
    let ran = project.deflake(&["ci", "-j", "2"]).exits(0).prints("3 tests: 2 passed, 1 flaky");

    let worker = |name: &str| history(&project).entry(name)["attempts"][0]["worker"].clone();
    assert_ne!(worker("a sets"), worker("b meets"));
    assert_eq!(notes(&project), [if worker("b meets") == "1" { "" } else { "2" }]);
    let command = ran.stdout.lines().find_map(|line| line.strip_prefix("  investigate: deflake ")).unwrap();
    let order = command.split(' ').find(|word| word.ends_with(".txt")).unwrap();
    assert_eq!(project.read(order), "./spec/a_spec.rb[1:1]\n./spec/a_spec.rb[1:2]\n");
    let finding = project.shell(&format!("'{BINARY}' {command} -f json")).exits(1).entry("a prints");
    assert_eq!(finding["cause"]["names"], serde_json::json!(["a sets"]));
}

#[test]
fn the_slowest_files_are_taken_first() {
    let test = |name: &str| format!("it('runs') {{ meet unless File.exist?('../go'); note('{name}') }}");
    let project = specs(&["a", "b", "c", "d"].map(|name| (name, "")));
    let mut cases = String::new();
    for (name, seconds) in [("a", 1), ("b", 9), ("c", 2), ("d", 8)] {
        let wait = "sleep 0.01 until File.readlines('../notes').size >= 2";
        let body = test(name).replace(" }", &format!("; {wait} }}"));
        project.write(&format!("spec/{name}_spec.rb"), format!("RSpec.describe('{name}') {{ {body} }}"));
        cases += &format!(r#"<testcase name="{name} runs" file="./spec/{name}_spec.rb" time="{seconds}"/>"#);
    }
    project.write("../times.xml", format!(r#"<testsuite name="rspec">{cases}</testsuite>"#));
    project.deflake(&["import", "../times.xml"]).exits(0);

    project.deflake(&["ci", "-j", "2"]).exits(0).prints("4 passed");

    assert!(["b\nd\n", "d\nb\n"].contains(&&project.read("../notes")[..4]));
}

#[test]
fn twins_keep_their_names_whichever_worker_shuffles_them() {
    let twins = "it('twin') { expect(1).to eq 1 }\nit('twin') { expect(1).to eq 2 }";
    let project = specs(&[("a", twins), ("b", twins)]);
    project.write(".rspec", "--order rand");
    for seed in ["1", "2", "3", "4"] {
        project.deflake(&["ci", "-j", "2", "--reruns", "0", "--seed", seed]).exits(1);
    }
    project.deflake(&["ci", "--reruns", "0"]).exits(1);

    let known = history(&project).json();
    let mut stories: Vec<_> = known.as_array().unwrap().iter().map(story).collect();
    stories.sort();
    assert_eq!(stories, ["FFFFF", "FFFFF", "PPPPP", "PPPPP"]);
}

#[test]
fn a_helper_may_name_the_detectors_although_none_runs() {
    for line in ["", "require 'deflake/leaks'"] {
        let project = specs(&[("a", "it('runs') { }"), ("b", "it('runs') { }")]);
        let helper = "Deflake::Leaks.detectors.reject! { _1.is_a?(Deflake::Leaks::Rows) }";
        project.write("spec/helper.rb", format!("{line}\n{helper}"));
        project.deflake(&["ci", "-j", "2"]).exits(0).prints("2 passed");
    }
}

#[test]
fn the_collector_is_on_in_tests_unless_the_project_turns_it_off() {
    for (helper, is_off) in [("", false), ("raise if GC.disable", true)] {
        let project = specs(&[("a", &format!("it('runs') {{ expect(GC.enable).to be {is_off} }}"))]);
        project.write("spec/helper.rb", helper);
        project.deflake(&["ci", "--reruns", "0"]).exits(0).prints("1 passed");
    }
}

#[test]
fn a_test_that_closes_every_file_loses_no_result() {
    let closes = "it('closes') { ObjectSpace.each_object(File, &:close) }\nit('follows') { }";
    specs(&[("a", closes)]).deflake(&["ci", "--reruns", "0"]).exits(0).prints("2 tests: 2 passed");
}

#[test]
fn a_worker_that_dies_loses_no_test() {
    let dies =
        |name: &str| format!("it('dies') {{ Process.kill(:KILL, $$) }}\nit('follows') {{ note('{name}') }}");
    let project =
        specs(&[("a", &dies("a")), ("b", &dies("b")), ("c", &dies("c")), ("d", "it('idles') { note('d') }")]);
    project.deflake(&["ci", "-j", "2", "--reruns", "0"]).exits(1).prints("7 tests: 4 passed, 3 failed");
    assert_eq!(notes(&project), ["a", "b", "c", "d"]);

    project.write("spec/d_spec.rb", "raise 'broken'");
    let ran = project.deflake(&["ci", "-j", "2"]).exits(2);
    assert_eq!(ran.stderr.matches("error: ").count(), 1, "{}", ran.stderr);
}

#[test]
fn minitest_runs_each_test_once_wherever_its_class_is_made() {
    let class = |name: &str, more: &str| {
        format!("require 'helper'\nclass {name} < Minitest::Test\n{more}\ndef test_a = note('{name}')\nend\n")
    };
    let project = Sandbox::new(&[
        (
            "test/helper.rb",
            &format!(
                "require 'minitest/autorun'\n{HELPERS}{}",
                class("InHelper", "").replace("require 'helper'", "")
            ),
        ),
        ("test/a_test.rb", &class("A", "parallelize_me!\ndef test_b = flunk")),
        ("test/b_test.rb", &class("B", "")),
        ("test/c_test.rb", "require 'b_test'\nclass B; def test_c = note('reopened'); end"),
    ]);
    project.deflake(&["ci", "-j", "3", "--reruns", "0"]).exits(1).prints("5 tests: 4 passed, 1 failed");
    assert_eq!(notes(&project), ["A", "B", "InHelper", "reopened"]);
}

#[test]
fn coverage_is_merged_before_its_minimum_is_checked() {
    let project = specs(&[("a", "it('adds') { meet; add }"), ("b", "it('takes') { meet; take }")]);
    project.write("lib/sums.rb", "def add\n  1\nend\ndef take\n  2\nend\n");
    let start =
        "require 'simplecov'\nSimpleCov.start { minimum_coverage 100; add_filter 'spec' }\nrequire 'sums'\n";
    project.write("spec/helper.rb", format!("{start}{HELPERS}"));
    project.deflake(&["ci", "-j", "2"]).exits(0).says("4 / 4");

    project.write("lib/sums.rb", project.read("lib/sums.rb") + "def unused\n  3\nend\n");
    project.deflake(&["ci", "-j", "2"]).exits(2).says("below the expected minimum");
}

/// Each test commits a row, and then sees only its own.
fn app(name: &str, (model, column): (&str, &str), helper: &str) -> Sandbox {
    let project = Sandbox::copy_of(&format!("tests/fixtures/apps/{name}")).with_plugins();
    project.shell("find test -name '*_test.rb' -delete").exits(0);
    project.write("test/test_helper.rb", project.read("test/test_helper.rb") + HELPERS + helper);
    for class in ["A", "B"] {
        let test = format!(
            "def test_a = ({model}.delete_all; {model}.create!({column}: 'x'); meet; assert_equal(1, {model}.count))"
        );
        let file = format!("test/{}_test.rb", class.to_lowercase());
        project.write(&file, format!("require 'test_helper'\nclass {class} < Minitest::Test\n{test}\nend"));
    }
    project
}

#[test]
fn auto_follows_parallelize_and_runs_its_hooks() {
    let hooks = "ActiveSupport::TestCase.parallelize_setup { note(\"up #{_1}\") }
                 ActiveSupport::TestCase.parallelize_teardown { note(\"down #{_1}\") }";
    let project = app("rails_generated", ("Event", "note"), hooks).on_rails_7_2();
    project.deflake(&["ci", "-j", "auto", "--reruns", "0", "-t", "300"]).exits(0).prints("2 passed");
    assert_eq!(notes(&project), ["down 0", "down 1", "up 0", "up 1"]);
}

#[test]
fn auto_follows_the_variables_and_is_otherwise_one_worker() {
    let project = specs(
        &["a", "b"].map(|name| (name, "it('notes') { meet if ENV['MEET']; note(ENV['TEST_ENV_NUMBER']) }")),
    );
    project.deflake(&["ci", "-j", "auto"]).exits(0);
    let mut command = project.command(BINARY);
    Ran::of(command.args(["ci", "-j", "auto"]).env("MEET", "1").env("PARALLEL_TEST_PROCESSORS", "2"))
        .exits(0);
    assert_eq!(notes(&project), ["", "", "", "2"]);
    project.deflake(&["ci", "-j", "0"]).exits(2).says("a number from 1, or `auto`");
}

#[test]
fn each_worker_has_a_database_of_its_own_on_a_server() {
    let (server, project) = (Postgres::start(), app("rails_minitest", ("User", "name"), ""));
    project.write("Gemfile", project.read("Gemfile").replace("sqlite3", "pg"));
    let run = |name: &str| {
        project.write("config/database.yml", format!("test: {}", server.config(name)));
        project.shell("rm -f ../met-*").exits(0);
        project.deflake(&["ci", "-j", "2", "--reruns", "0", "-t", "300"]).exits(0).prints("2 passed")
    };
    run("shop");
    run("shop<%= ENV['TEST_ENV_NUMBER'] %>");
    assert_eq!(
        server.query("postgres", "select datname from pg_database where datname like '%deflake%'"),
        ""
    );

    project.write("deflake.toml", "copy_databases = false");
    project.write("test/test_helper.rb", project.read("test/test_helper.rb") + "\ndef meet = nil");
    run("shop").says("another worker uses the database shop");
}
