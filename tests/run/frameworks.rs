//! Minitest and RSpec in their many styles: names, lines, orders and versions.

use super::*;
use crate::support::{BINARY, tool};

const STYLES: &str = r#"require "minitest/autorun"
require "active_support"
require "active_support/test_case"
require_relative "other"

class Styles < ActiveSupport::TestCase
  def self.scenario(name, &body) = define_method("test_#{name}") { instance_eval(&body) }

  def test_plain
    pass
  end

  test "in rails" do
    pass
  end

  scenario "macro" do
    pass
  end
end

describe "Spec" do
  it "works" do
    pass
  end
end
"#;

#[test]
fn a_line_selects_the_minitest_test_declared_closest_above() {
    let other = "class Other < Minitest::Test\n  def test_brought = pass\nend";
    let project = Sandbox::new(&[("test/a_test.rb", STYLES), ("test/other.rb", other)]);
    for (line, name) in [
        (10, "Styles#test_plain"),
        (16, "Styles#test_in_rails"),
        (18, "Styles#test_macro"),
        (24, "Spec#test_0001_works"),
    ] {
        assert_eq!(names(&run(&project, &format!("test/a_test.rb:{line} -n 1")).exits(0)), [name]);
    }
    run(&project, "test/a_test.rb:4").exits(2).says("no test at test/a_test.rb:4");
    assert_eq!(run(&project, "test/a_test.rb -n 1").entry("brought")["file"], "test/other.rb");
}

#[test]
fn a_line_selects_what_rspec_would() {
    let project = rspec(
        r#"RSpec.shared_examples("sized") { it("has a size") {} }
           RSpec.describe "A" do
             context "empty" do
               it("is light") {}
               it_behaves_like "sized"
             end
             it "is last" do
               expect(1).to eq(1)
             end
           end"#,
    );
    let on = |line| names(&run(&project, &format!("spec/a_spec.rb:{line} -n 1")).exits(0));
    assert_eq!(on(8), ["A is last"]);
    assert_eq!(on(3), ["A empty behaves like sized has a size", "A empty is light"]);
}

#[test]
fn twins_and_generated_names_get_distinct_keys_that_survive_edits() {
    let spec = "RSpec.describe 3 do\n  subject { 3 }\n  it('is odd') {}\n  it('is odd') {}\n  it { is_expected.to be > 1 }\nend";
    let test = "require 'minitest/autorun'\ndescribe('N') do\n  it('counts') {}\n  it('counts') {}\nend\ndescribe('N') { it('counts') {} }";
    let project = Sandbox::new(&[("spec/a_spec.rb", spec), ("spec/b_spec.rb", test)]);
    let keys = || {
        let report = run(&project, "spec -n 1").exits(0).json();
        report
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["key"].as_str().unwrap().to_owned())
            .filter(|key| !key.contains("new"))
            .collect::<Vec<_>>()
    };
    let expected = [
        "spec/a_spec.rb::3 is odd",
        "spec/a_spec.rb::3 is odd (2)",
        "spec/a_spec.rb::3 { is_expected.to be > 1 }",
        "spec/b_spec.rb::N#test_counts",
        "spec/b_spec.rb::N#test_counts (2)",
        "spec/b_spec.rb::N (2)#test_counts",
    ];
    assert_eq!(keys(), expected);
    project.write("spec/a_spec.rb", spec.replace("  subject", "  it('new') {}\n  subject"));
    project.write("spec/b_spec.rb", test.replacen("do\n", "do\n  it('new') {}\n", 1));
    assert_eq!(keys(), expected);
}

#[test]
fn odd_names_survive_the_search_and_the_command() {
    let project = Sandbox::new(&[(
        "spec/größe_spec.rb",
        r#"require "minitest/autorun"
           describe("Größe") { it("wächst: 'a', \"b\" $(c) /d/?\nzwei") { $size = 2 } }
           describe("Größe") { it("ist (klein|leer)") { _($size).must_be_nil } }"#,
    )]);
    let ran = Ran::of(
        project.command(BINARY).args(["spec", "-n", "4", "-f", "json"]).env("LANG", "C").env("LC_ALL", "C"),
    )
    .exits(1);
    assert_culprits(
        &project,
        &ran.entry("Größe (2)#"),
        &["Größe#test_0001_wächst: 'a', \"b\" $(c) /d/?\nzwei"],
    );
}

#[test]
fn tests_from_a_module_belong_to_the_class_that_includes_it() {
    let class = |name| {
        format!(
            "require 'minitest/autorun'\nrequire 'lint'\nclass {name} < Minitest::Test\n  include Lint\nend"
        )
    };
    let lint = "module Lint\n  def test_once\n    assert_nil $seen if self.class.name == 'B'\n    $seen = true\n  end\nend";
    let project = Sandbox::new(&[
        ("lib/lint.rb", lint),
        ("test/a_test.rb", &class("A")),
        ("test/b_test.rb", &class("B")),
    ]);
    let victim = run(&project, "test -n 4").exits(1).entry("B#");
    assert_eq!(victim["file"], "test/b_test.rb");
    assert_culprits(&project, &victim, &["A#test_once"]);
}

#[test]
fn a_group_keeps_its_own_order_and_the_projects_is_overridden() {
    let spec = rspec(
        r#"RSpec.configure { |c| c.order = :defined; c.fail_fast = true }
           RSpec.describe("Steps", order: :defined) { it("reads") { expect($a).to be_nil }; it("writes") { $a = 1 } }
           RSpec.describe("Free") { it("looks") { expect($b).to be_nil }; it("marks") { $b = 1 } }"#,
    );
    spec.write(".rspec", "--order defined\n--fail-fast\n--format json --out out.json\n");
    let test = minitest(
        "require 'active_support'; require 'active_support/test_case'
         ActiveSupport.test_order = :sorted
         class Steps < Minitest::Test
           i_suck_and_my_tests_are_order_dependent!
           def test_reads = assert_nil($a)
           def test_writes = $a = 1
         end
         class Free < ActiveSupport::TestCase
           def test_looks = assert_nil($b)
           def test_marks = $b = 1
         end",
    );
    for (project, folder, culprit) in [(&spec, "spec", "Free marks"), (&test, "test", "Free#test_marks")] {
        let ran = Ran::of(
            project.command(BINARY).args([folder, "-n", "4", "-f", "json"]).env("SPEC_OPTS", "--seed 1 -p 3"),
        )
        .exits(1);
        assert_eq!(ran.entry("reads")["verdict"], "stable");
        assert_eq!(texts(&ran.entry("looks")["culprits"]["names"]), [culprit]);
        let command = ran.entry("looks")["culprits"]["command"].as_str().unwrap().to_owned();
        project.shell(&format!("export SPEC_OPTS='--order defined'; {command}")).exits(1);
    }
}

#[test]
fn parallel_classes_run_one_test_at_a_time_and_the_report_says_so() {
    let project = Sandbox::new(&[(
        "test/a_test.rb",
        &WALLET.replace("Minitest::Test\n", "Minitest::Test\n  parallelize_me!\n"),
    )]);
    let ran = run(&project, "test -n 4").exits(1).says("own parallelism was switched off");
    assert_culprits(&project, &ran.entry("full"), &["WalletTest#test_spends"]);
}

#[test]
fn a_folder_with_both_frameworks_runs_each_with_its_own() {
    let project = Sandbox::new(&[
        ("spec/wallet_spec.rb", WALLET_SPEC),
        (
            "spec/mini_spec.rb",
            "require 'minitest/autorun'\ndescribe('Mini') { it('adds up') { _(1).must_equal 1 } }",
        ),
        ("spec/legacy/old_spec.rb", "raise 'left out by the project'"),
        (".rspec", "--exclude-pattern 'spec/legacy/**/*'"),
        ("test/test_helper.rb", "raise 'no test file'"),
    ]);
    let ran = run(&project, ". -n 4").exits(1);
    assert_eq!(names(&ran), ["Mini#test_0001_adds up", "Wallet spends", "Wallet is full", "Wallet adds"]);
}

#[test]
fn attempts_that_a_retry_hides_are_failures() {
    let spec = rspec(
        "require 'rspec/retry'\nRSpec.describe('A') { it('wobbles', retry: 3) { expect(turn).to be_even } }",
    );
    let test = minitest(
        "class A < Minitest::Test; def test_wobbles = assert_predicate(turn, :even?); end
         Minitest.singleton_class.prepend(Module.new { def run_one_method(*) = super.then { _1.passed? ? _1 : super } })",
    );
    let own = minitest(
        "class A < Minitest::Test
           def run = super.then { _1.passed? ? _1 : (self.failures = []; super) }
           def test_wobbles = assert_predicate(turn, :even?)
         end",
    );
    for (project, arguments) in [(spec, "spec -n 2"), (test, "test -n 2"), (own, "test -n 2")] {
        let test = run(&project, arguments).exits(1).entry("wobbles");
        assert_eq!(
            (test["verdict"].as_str(), test["runs"]["failures"].as_u64()),
            (Some("fails_on_its_own"), Some(2))
        );
    }
}

#[test]
fn ruby_4_with_minitest_6() {
    let parallel = "class Busy < Minitest::Test\n  parallelize_me!\n  def test_waits = Fiber[:who] = 1\nend";
    let project = Sandbox::new(&[(
        "test/a_test.rb",
        &format!("{WALLET}{parallel}\nraise unless Minitest::VERSION >= '6'"),
    )]);
    let path = format!("{}:{}", tool("ruby-4.0").join("bin").display(), std::env::var("PATH").unwrap());
    for start in [&[][..], &["--cold"]] {
        let ran = Ran::of(
            project.command(BINARY).args(["test", "-n", "4", "-f", "json"]).args(start).env("PATH", &path),
        )
        .exits(1);
        assert_eq!(texts(&ran.entry("full")["culprits"]["names"]), ["WalletTest#test_spends"]);
        assert_eq!(leaks_of(&ran), ["spends: $coins was changed @ 6", "waits: Fiber[:who] was set @ 17"]);
        assert!(!ran.stderr.contains("did not show"), "{}", ran.stderr);
    }
}

#[test]
fn a_spec_has_what_rspecs_own_formatter_loads() {
    let project = rspec(r#"RSpec.describe("A") { it("writes") { StringIO.new } }"#);
    project.shell("rspec").exits(0);
    run(&project, "spec -n 1").exits(0);
}
