//! The causes other than a polluter. Each ends with a command that shows the failure.

mod clock_and_seed;
mod ids;
mod timing;
mod unordered;
mod users_files;

use serde_json::json;

use super::*;

/// Also runs the printed command.
#[track_caller]
fn assert_forced(project: &Sandbox, test: &Value, kind: &str, line: u32, words: &str) {
    let cause = &test["cause"];
    assert_eq!((&cause["kind"], &cause["site"]["line"]), (&json!(kind), &json!(line)), "{test:#}");
    assert!(cause["summary"].as_str().unwrap().contains(words), "{test:#}");
    assert_shows_failure(project, test, "cause");
}

#[track_caller]
fn assert_cause(project: &Sandbox, test: &Value, verdict: &str, kind: &str) {
    assert_eq!((&test["verdict"], &test["cause"]["kind"]), (&json!(verdict), &json!(kind)), "{test:#}");
    assert_shows_failure(project, test, "cause");
}

#[test]
fn a_victim_is_searched_against_a_whole_suite() {
    let project = Sandbox::new(&[
        ("spec/a_spec.rb", "RSpec.describe('Bill') do\n  it('is plain') { expect($vat).to be_nil }\nend"),
        ("spec/b/c_spec.rb", "RSpec.describe('Tax') { it('adds') { $vat = 1 } }"),
        ("spec/d_spec.rb", "RSpec.describe('Other') { it('fails') { raise } }"),
    ]);
    run(&project, "spec/a_spec.rb:2 -n 2").exits(0);
    let ran = run(&project, "spec/a_spec.rb:2 spec -n 2").exits(1);
    assert_eq!(names(&ran), ["Bill is plain"]);
    assert_culprits(&project, &ran.entry("plain"), &["Tax adds"]);
}

#[test]
fn cleaners_do_not_hide_a_pair() {
    let project = rspec(
        r#"$cart = []
           RSpec.describe "Cart" do
             it("fills") { $cart << 1 }
             it("starts empty") { expect($cart).to be_empty }
             80.times { |n| it("clears #{n}") { $cart.clear } }
           end"#,
    );
    let ran =
        run(&project, "spec -n 1").exits(1).says("ran leaking tests right before the others in 2 trials");
    assert_eq!(ran.entry("empty")["runs"]["failures"], 0);
    assert_culprits(&project, &ran.entry("empty"), &["Cart fills"]);
}

#[test]
fn needs_setter_with_two_setters() {
    let project = minitest(
        "class A < Minitest::Test
           def test_host = $host = 1
           def test_port = $port = 1
           def test_idle = pass
           def test_connects = assert($host && $port)
         end",
    );
    let test = run(&project, "test -n 4").exits(1).entry("connects");
    assert_cause(&project, &test, "fails_on_its_own", "needs_setter");
    assert_eq!(
        texts(&test["cause"]["names"]).iter().collect::<std::collections::BTreeSet<_>>(),
        [&"A#test_host", &"A#test_port"].into()
    );
}

#[test]
fn loaded_file() {
    let project = Sandbox::new(&[
        ("spec/a_spec.rb", "RSpec.describe('A') { it('is calm') { expect(defined?(LOUD)).to be_nil } }"),
        ("spec/b_spec.rb", "RSpec.describe('B') { it('idles') {} }"),
        ("spec/c_spec.rb", "LOUD = 1\nRSpec.describe('C') { it('shouts') {} }"),
    ]);
    let test = run(&project, "spec -n 2").exits(1).entry("calm");
    assert_cause(&project, &test, "order_dependent", "loaded_file");
    assert_eq!((&test["cause"]["files"], &test["cause"]["names"]), (&json!(["spec/c_spec.rb"]), &json!([])));
    project.shell(test["culprits"]["command"].as_str().unwrap()).prints("1 example, 1 failure");
}

const LOCK: &str = r#"class A < Minitest::Test
  def test_locks
    refute_path_exists "tmp/import.lock"
    File.write("tmp/import.lock", "held")
  end
end"#;

#[test]
fn residue_is_proved_without_touching_the_users_file() {
    let project = minitest(LOCK);
    project.write("tmp/notes", "mine");
    project.write(".gitignore", "tmp\n");
    for _ in 0..2 {
        let ran = run(&project, "test -n 2").exits(1);
        assert_cause(&project, &ran.entry("locks"), "fails_on_its_own", "residue");
        assert_eq!(ran.entry("locks")["cause"]["files"], json!(["tmp/import.lock"]));
        assert_eq!(
            (project.read("tmp/import.lock"), project.read("tmp/notes")),
            ("held".into(), "mine".into())
        );
    }
}

#[test]
fn residue_that_was_there_before_and_a_file_that_a_test_deletes() {
    let project = minitest(
        r#"class A < Minitest::Test
             def test_audits = refute_path_exists("audit.log")
             def test_consumes = File.delete("inbox.txt")
           end"#,
    );
    project.write("audit.log", "");
    project.write("inbox.txt", "");
    let ran = run(&project, "test -n 2").exits(1);
    assert_cause(&project, &ran.entry("audits"), "fails_on_its_own", "residue");
    assert!(ran.entry("consumes")["cause"]["summary"].as_str().unwrap().starts_with("It passed at first"));
}

#[test]
fn each_trial_starts_without_the_files_that_earlier_ones_made() {
    let project = minitest(
        r#"require "fileutils"
           class A < Minitest::Test
             def test_makes = (FileUtils.mkdir_p("tmp/out/a"); File.write("tmp/out/a/draft", ""); File.rename("tmp/out/a/draft", "tmp/out/a/done"))
             def test_needs = assert_path_exists("tmp/out/a/done")
           end"#,
    );
    project.write("tmp/notes", "mine");
    let test = run(&project, "test -n 8").exits(1).entry("needs");
    assert_cause(&project, &test, "fails_on_its_own", "needs_setter");
    assert_eq!(
        (texts(&test["cause"]["names"]), project.read("tmp/notes")),
        (vec!["A#test_makes"], "mine".into())
    );
}

#[test]
fn a_file_that_may_be_the_users_is_never_taken_away() {
    // Each acts in the first trial only, so that no later one makes the file again.
    let acts = [
        r#"system("echo mine > saved")"#,
        r#"File.rename("notes", "saved")"#,
        r#"File.write("saved", File.read("notes")); File.write("notes", "")"#,
        r#"File.write("saved", File.read("notes")); File.delete("notes")"#,
    ];
    for act in acts {
        let project =
            minitest(&format!("class A < Minitest::Test\n def test_a = (({act}) if turn == 1)\n end"));
        project.write("notes", "mine\n");
        run(&project, "test -n 2").exits(1);
        assert_eq!(project.read("saved"), "mine\n", "{act}");
    }
    let project = minitest(
        r#"class A < Minitest::Test
             i_suck_and_my_tests_are_order_dependent!
             def test_a = system("rm notes")
             def test_b = File.write("notes", "mine")
           end"#,
    );
    project.write("notes", "mine");
    run(&project, "test -n 2").exits(0);
    assert_eq!(project.read("notes"), "mine");
}

#[test]
fn reset_runs_between_trials() {
    let project = minitest(LOCK);
    project.write("tmp/notes", "");
    project.write(
        "deflake.toml",
        r#"reset = ["sh", "-c", "test $TEST_ENV_NUMBER = 3 && rm -f tmp/import.lock"]"#,
    );
    run(&project, "test").exits(2).says("`reset` in deflake.toml, failed");
    project.write("deflake.toml", format!("first_worker = 3\n{}", project.read("deflake.toml")));
    assert_eq!(run(&project, "test -n 3").exits(1).entry("locks")["verdict"], "stable");
}

#[test]
fn the_clock_probe_moves_time_date_and_zone() {
    let project = rspec(
        r#"require "date"
           RSpec.describe "Clock" do
             it("leaps") { expect([Date.today.month, Date.today.day]).not_to eq([2, 29]) }
             it("shifts") { now = Time.new; expect((now + 86_400).utc_offset).to eq(now.utc_offset) if ENV["TZ"].to_s.include?("/") }
             it("dawdles") { day = Date.today; expect(Date.today).to eq(day) }
             it("agrees") { expect(DateTime.now.to_time).to be_within(60).of(Time.at(Process.clock_gettime(Process::CLOCK_REALTIME))) }
           end"#,
    );
    let ran = run(&project, "spec -n 1 --probe clock").exits(1);
    for (name, words) in
        [("leaps", "on a leap day"), ("shifts", "daylight saving time"), ("dawdles", "a day turns")]
    {
        assert_cause(&project, &ran.entry(name), "fails_on_its_own", "clock");
        assert!(ran.entry(name)["cause"]["summary"].as_str().unwrap().contains(words));
    }
    assert_eq!(ran.entry("agrees")["verdict"], "stable");
}

#[test]
fn a_test_that_fails_alone_is_probed_unasked() {
    let project = minitest(
        "require 'timecop'
         class A < Minitest::Test
           def test_expired = assert_operator(Time.now, :<, Time.at(File.mtime(__FILE__).to_i - 86_400))
           def test_frozen = Timecop.freeze(Time.utc(2001)) { assert_equal 2002, Time.now.year }
         end",
    );
    let ran = run(&project, "test -n 1").exits(1);
    assert_cause(&project, &ran.entry("expired"), "fails_on_its_own", "clock");
    assert_cause(&project, &ran.entry("frozen"), "fails_on_its_own", "always");
}

#[test]
fn a_test_that_its_own_command_passes_is_not_called_broken() {
    let project = minitest(
        "class A < Minitest::Test\n  def test_is_the_program = assert_match(/a_test/, Process.argv0)\nend",
    );
    let cause = &run(&project, "test -n 1").exits(1).entry("is_the_program")["cause"];
    assert_eq!(cause["kind"], "unknown", "{cause:#}");
    assert!(cause["summary"].as_str().unwrap().contains("passed each time"), "{cause:#}");
    project.shell(cause["command"].as_str().unwrap()).exits(0);
}

#[test]
fn a_shared_stream_of_random_numbers_is_no_order_dependence() {
    let project = minitest(
        "class A < Minitest::Test
           3.times { |n| define_method(\"test_draws_#{n}\") { rand } }
           def test_unlucky = assert_operator(rand, :>, 0.4)
         end",
    );
    let test = run(&project, "test -n 6").exits(1).entry("unlucky");
    assert_cause(&project, &test, "fails_on_its_own", "seed");
    assert!(texts(&test["culprits"]["names"]).is_empty());
}

/// How much a busy machine slows a test depends on its neighbours, so this test looks for the busy processes.
#[test]
fn the_load_probe_keeps_the_machine_busy() {
    let project = minitest(
        "class A < Minitest::Test
           def test_hurries
             group = `ps -A -o pgid= -o stat=`.lines.count { _1.to_i == Process.getpgrp && _1.include?('R') }
             assert_operator group, :<, 4
           end
         end",
    );
    assert_cause(
        &project,
        &run(&project, "test -n 1 --probe load").exits(1).entry("hurries"),
        "fails_on_its_own",
        "load",
    );
}
