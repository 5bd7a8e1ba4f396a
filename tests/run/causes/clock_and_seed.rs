//! The clock and seed probes: each finds its line, and leaves sound tests alone.

use serde_json::json;

use super::*;

#[test]
fn the_clock_probe_finds_the_read_that_matters() {
    let project = Sandbox::new(&[(
        "test/a_test.rb",
        r#"require "minitest/autorun"
           require "date"
           class A < Minitest::Test
             def test_rounds
               Time.now
               now = Time.now
               assert_equal now.sec, now.round(6).sec
             end

             def test_renews
               Time.now
               stamp = Time.now.strftime("%m-%d %H:%M")
               Time.now
               refute_equal "01-31 12:00", stamp
             end
           end"#,
    )]);
    let ran = run(&project, "test -n 1 --probe clock").exits(1);
    assert_forced(&project, &ran.entry("rounds"), "clock", 6, "before a second turns");
    assert_forced(&project, &ran.entry("renews"), "clock", 12, "on 31 January");
    assert_eq!(ran.entry("rounds")["cause"]["observed"], false);
    let text = project.deflake(&["test/a_test.rb:4", "-n", "1", "--probe", "clock"]).exits(1);
    text.prints("A#test_rounds: failed 0 of 1 run (0%), but fails on demand");
}

#[test]
fn a_turn_is_blamed_on_the_two_reads_that_matter_and_on_none_between() {
    let others = "Time.now\n".repeat(12);
    let test = format!(
        r#"require "minitest/autorun"
           require_relative "../lib/diary"
           class A < Minitest::Test
             def test_far_apart
               Time.now
               day = Date.today
               {others}
               assert_equal day, Diary.today
               Time.now
             end
           end"#
    );
    let diary = "require 'date'\nmodule Diary\n  def self.today = Date.today\n  OPENED = today\nend";
    let early = r#"require "minitest/autorun"
                   require_relative "../lib/diary"
                   class B < Minitest::Test
                     def test_since_loading
                       Time.now
                       assert_equal Diary::OPENED, Date.today
                     end
                     def test_in_a_loop = assert_equal(1, Array.new(3) { Diary.today }.uniq.size)
                     def test_after_polling
                       150.times { Time.now }
                       assert_equal Diary::OPENED, Date.today
                     end
                   end"#;
    let project =
        Sandbox::new(&[("test/a_test.rb", &test), ("test/b_test.rb", early), ("lib/diary.rb", diary)]);
    let ran = run(&project, "test -n 1 --probe clock").exits(1);
    let apart = "a day turns after test/a_test.rb:6 reads the clock, and before lib/diary.rb:3 does";
    assert_forced(&project, &ran.entry("far_apart"), "clock", 6, apart);
    let after = "a day turns just before test/b_test.rb:6 reads the clock";
    assert_forced(&project, &ran.entry("since_loading"), "clock", 6, after);
    let same = "a day turns between two reads of the clock at lib/diary.rb:3";
    assert_forced(&project, &ran.entry("in_a_loop"), "clock", 3, same);
    let cause = &ran.entry("after_polling")["cause"];
    assert_eq!((&cause["kind"], &cause["site"]), (&json!("clock"), &Value::Null), "{cause:#}");
}

#[test]
fn a_turn_is_tried_early_in_a_long_test_and_more_closely_in_one_under_suspicion() {
    let reads = "Date.today,\n".repeat(30);
    let test = format!(
        r#"require "minitest/autorun"
           require "date"
           class A < Minitest::Test
             def test_wide = days.then {{ assert_equal _1[4], _1[14] }}
             def test_narrow = days.then {{ assert_equal _1[4], _1[5] }}
             def days = [{reads}]
           end"#
    );
    let project = Sandbox::new(&[("test/a_test.rb", &test)]);
    let sweep = run(&project, "test -n 1 --probe clock").exits(1);
    assert_forced(&project, &sweep.entry("wide"), "clock", 10, "before test/a_test.rb:20 does");
    let named = run(&project, "test/a_test.rb:5 -n 1 --probe clock").exits(1);
    assert_forced(&project, &named.entry("narrow"), "clock", 10, "before a day turns");
}

#[test]
fn a_line_that_only_logs_is_no_read_of_the_clock() {
    let logs = "LOG.debug('a query')\n".repeat(10);
    let test = format!(
        r#"require "minitest/autorun"
           require "active_support/all"
           class A < Minitest::Test
             LOG = ActiveSupport::TaggedLogging.new(ActiveSupport::Logger.new(StringIO.new))
             def test_stays_today
               day = Date.today
               {logs}
               assert_equal day, Date.today
             end
           end"#
    );
    let project = Sandbox::new(&[("test/a_test.rb", &test)]);
    let ran = run(&project, "test -n 1 --probe clock").exits(1);
    assert_forced(&project, &ran.entry("stays_today"), "clock", 6, "before a day turns");
}

#[test]
fn the_clock_probe_leaves_frozen_time_tolerances_and_other_clocks_alone() {
    let project = minitest(
        r#"require "timecop"
           require "tempfile"
           class A < Minitest::Test
             def test_frozen = Timecop.freeze(Time.utc(2001, 2, 3)) { assert_equal [2001] * 3, [DateTime.now, Date.today, Time.now].map(&:year) }
             def test_tolerant = assert_in_delta(Time.now, Time.now, 30)
             def test_file = Tempfile.create { |file| assert_in_delta Time.now, File.mtime(file), 30 * 86_400 }

             def test_waits
               start = Time.now
               sleep 0.02
               assert_operator Time.now - start, :>=, 0.02
             end
           end"#,
    );
    run(&project, "test -n 1 --probe clock").exits(0);
}

#[test]
fn the_seed_probe_forces_rare_draws_and_states_their_odds() {
    let project = Sandbox::new(&[(
        "spec/a_spec.rb",
        r#"require "securerandom"
           RSpec.describe "A" do
             it "avoids the end" do
               rand(5)
               expect(rand(1..20_000)).to be < 20_000
             end
             it "draws two" do
               first = rand(50_000)
               expect(rand(50_000)).not_to eq(first)
             end
             it("has a letter") { expect(SecureRandom.hex(10)).to match(/[a-f]/) }
           end"#,
    )]);
    let ran = run(&project, "spec -n 1 --probe seed").exits(1);
    assert_forced(
        &project,
        &ran.entry("the end"),
        "seed",
        5,
        "draws 20000. Chance does that about once in 20000 times",
    );
    assert_forced(&project, &ran.entry("two"), "seed", 9, "the same value as an earlier draw");
    assert_forced(&project, &ran.entry("letter"), "seed", 11, "of digits only");
}

#[test]
fn the_seed_probe_forces_nothing_that_chance_would_not_do() {
    let project = minitest(
        r#"require "securerandom"
           class A < Minitest::Test
             def test_uuids = refute_equal(SecureRandom.uuid, SecureRandom.uuid)
             def test_wide = refute_equal(rand(10**9), rand(10**9))
             def test_long = assert_match(/[a-f]/, SecureRandom.hex(16))
             def test_own_generator = assert_equal(51, Random.new(42).rand(100))
             def test_shuffles = refute_equal([*1..20], [*1..20].shuffle)

             def test_copy = Random.new.then { |one| assert_equal one.dup.rand(1000), one.rand(1000) }
             def test_replay = Random.new.then { |one| assert_equal one.rand(1000), Random.new(one.seed).rand(1000) }

             def test_seeded
               srand(42)
               assert_equal 51, rand(100)
             end
           end"#,
    );
    run(&project, "test -n 1 --probe seed --leaks off").exits(0);
}

#[test]
fn the_ids_of_mails_and_jobs_cost_no_trials() {
    let project = minitest(
        r#"require "active_job"
           require "mail"
           ActiveJob::Base.queue_adapter = :inline
           class Send < ActiveJob::Base
             def perform(draws) = Mail.new(to: "a@example.com", body: draws ? rand(9).to_s : "").encoded
           end
           class A < Minitest::Test
             def test_sends = assert(Send.perform_later(false))
             def test_draws = assert(Send.perform_later(true))
           end"#,
    );
    let log = run(&project, "test -n 1 --leaks off --probe seed -v").exits(0).stderr;
    let trials: Vec<_> = log.lines().filter(|line| line.contains("forcing seed")).collect();
    assert!(!trials.is_empty() && trials.iter().all(|trial| trial.contains("A#test_draws")), "{log}");
}

#[test]
fn a_second_is_turned_only_in_a_test_that_fails_at_midnight() {
    let project = minitest("class A < Minitest::Test; def test_reads = assert(Time.now); end");
    let log = run(&project, "test -n 1 --probe clock -v").exits(0).stderr;
    assert!(log.contains("(a day turns)") && !log.contains("(a second turns)"), "{log}");
}

#[test]
fn a_named_test_is_probed_unasked_and_keeps_its_verdict() {
    let project = Sandbox::new(&[(
        "spec/a_spec.rb",
        "RSpec.describe('A') do\n  it('is rare') { expect(rand(50_000)).to be > 0 }\nend",
    )]);
    let test = run(&project, "spec/a_spec.rb:2 -n 1").exits(0).entry("rare");
    assert_eq!((&test["verdict"], &test["cause"]), (&json!("stable"), &Value::Null));
    let forced = &test["can_fail"][0];
    assert_eq!((&forced["kind"], &forced["observed"]), (&json!("seed"), &json!(false)), "{test:#}");
    assert_eq!(forced["site"], json!({"file": "spec/a_spec.rb", "line": 2}));
    for arguments in ["spec -n 1", "spec/a_spec.rb:2 -n 1 --probe none"] {
        assert_eq!(run(&project, arguments).exits(0).entry("rare")["can_fail"], json!([]));
    }
}

#[test]
fn a_failure_on_record_for_this_code_is_brought_about_and_counts_as_seen() {
    let project = Sandbox::new(&[
        (
            "spec/a_spec.rb",
            "RSpec.describe('A') do\n  it('is rare') { raise 'drew a blank' if rand(50_000) == 0 }\nend",
        ),
        (
            "report.xml",
            "<testsuite name='rspec'><testcase name='A is rare' file='spec/a_spec.rb' line='2'>\
             <failure message='RuntimeError: drew a blank'/></testcase></testsuite>",
        ),
    ]);
    let replayed = run(&project, "--order report.xml").exits(1).entry("rare");
    assert_forced(&project, &replayed, "seed", 2, "It fails when");
    assert_eq!(replayed["cause"]["observed"], true);

    run(&project, "spec -n 1").exits(0);
    project.deflake(&["import", "report.xml"]).exits(0);
    assert_eq!(run(&project, "spec -n 1").exits(1).entry("rare")["cause"]["observed"], true);

    project.write("report.xml", project.read("report.xml").replace("drew a blank", "no route to host"));
    project.write("spec/a_spec.rb", project.read("spec/a_spec.rb").replace("50_000", "60_000"));
    let other = run(&project, "--order report.xml").exits(1).entry("rare");
    assert_eq!(
        (&other["cause"]["kind"], &other["can_fail"][0]["kind"]),
        (&json!("not_reproduced"), &json!("seed"))
    );
}
