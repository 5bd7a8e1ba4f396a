//! The patch for each failure that a probe forces.

use super::cured;
use crate::support::Sandbox;

const DATABASE: &str = "require 'logger'\nrequire 'active_record'\n\
    ActiveRecord::Base.establish_connection(adapter: 'sqlite3', database: 'shop.sqlite3')\n\
    ActiveRecord::Base.connection.create_table(:shelves, force: true) { |t| t.string :name }\n\
    ActiveRecord::Base.connection.create_table(:books, force: true) { |t| t.string :name; t.integer :stars }\n\
    class Shelf < ActiveRecord::Base; end\n";

/// The lines that the cure adds, for an example that the probe makes fail.
#[track_caller]
fn check(probe: &str, library: &str, name: &str, body: &str) -> String {
    let spec =
        format!("require 'shop'\n\nRSpec.describe 'Shop' do\n  it '{name}' do\n    {body}\n  end\nend\n");
    cured(&[("lib/shop.rb", library), ("spec/shop_spec.rb", &spec)], &["spec", "-n", "1", "--probe", probe])
}

#[test]
fn an_order_is_ignored_where_none_is_promised_and_completed_where_one_is() {
    let books = format!(
        "{DATABASE}class Book < ActiveRecord::Base\n  def self.names = pluck(:name)\n  \
         def self.best = order(stars: :desc).pluck(:name)\nend\n"
    );
    let body = |reader| {
        format!(
            "%w[b a].each {{ Book.create!(name: _1, stars: 1) }}\n    expect(Book.{reader}).to eq(%w[b a])"
        )
    };
    assert_eq!(
        check("unordered", &books, "has names", &body("names")),
        "expect(Book.names).to match_array(%w[b a])\n"
    );
    assert_eq!(
        check("unordered", &books, "has favourites", &body("best")),
        "def self.best = order(stars: :desc, id: :asc).pluck(:name)\n"
    );
}

#[test]
fn a_record_is_found_by_its_own_id() {
    let body = "shelf = Shelf.create!(name: 'a')\n    expect(Shelf.find(1).name).to eq(shelf.name)";
    assert_eq!(
        check("ids", DATABASE, "finds", body),
        "expect(Shelf.find(shelf.id).name).to eq(shelf.name)\n"
    );
}

#[test]
fn the_tests_own_clock_and_draws_are_pinned() {
    let added = check(
        "clock",
        "require 'date'",
        "renews",
        "today = Date.today\n    expect((today >> 1).day).to eq(today.day)",
    );
    assert_eq!(added, "today = Date.new(2024, 6, 12)\n");
    assert_eq!(
        check("seed", "", "divides", "parts = rand(500)\n    expect(1000 / parts).to be > 0"),
        "parts = 249\n"
    );
}

#[test]
fn a_patch_that_leaves_another_early_turn_of_the_clock_is_not_verified() {
    let later = "    Date.today\n".repeat(10);
    let spec = format!(
        "require 'date'\nRSpec.describe 'Shop' do\n  it 'opens' do\n    Date.today\n    \
         times = [Time.now, Time.now]\n    dates = [Date.today, Date.today]\n{later}    \
         expect([times.map(&:day), dates].map(&:uniq)).to all(be_one)\n  end\nend\n"
    );
    let project = Sandbox::new(&[("spec/a_spec.rb", &spec)]);
    let ran =
        project.deflake(&["fix", "spec/a_spec.rb:3", "-n", "1", "--probe", "clock", "-f", "json"]).exits(1);
    let cause = &ran.entry("opens")["cause"];
    assert!(cause["kind"] == "clock" && cause["fix"]["verified"] == false, "{cause:#}");
}

#[test]
fn application_code_that_reads_the_clock_gets_advice_and_no_patch() {
    let project = Sandbox::new(&[
        ("lib/shop.rb", "require 'date'\ndef same_day? = Date.today.then { (_1 >> 1).day == _1.day }\n"),
        (
            "spec/a_spec.rb",
            "require 'shop'\nRSpec.describe('Shop') { it('renews') { expect(same_day?).to be(true) } }\n",
        ),
    ]);
    let ran =
        project.deflake(&["fix", "spec", "-n", "1", "--probe", "clock", "--apply", "-f", "json"]).exits(1);
    let fix = &ran.says("the test may be right and the code wrong").entry("renews")["cause"]["fix"];
    assert!(fix["diff"].is_null() && fix["verified"] == false, "{fix}");
}

#[test]
fn a_tempfile_is_kept_and_a_thread_is_joined() {
    let body = "path = Tempfile.new.path\n    expect(File.exist?(path)).to be(true)";
    assert_eq!(
        check("gc", "require 'tempfile'", "exports", body),
        "tempfile = Tempfile.new\npath = tempfile.path\n"
    );
    let library = "def later(list)\n  Thread.new do\n    list << 1\n  end\nend\n";
    let body = "list = []\n    later(list)\n    sleep 0.1\n    expect(list).to eq([1])";
    assert_eq!(check("race", library, "adds", body), "later(list).join\n");
}

#[test]
fn verify_forces_again_after_the_line_has_moved() {
    let source = "require 'date'\nRSpec.describe 'Shop' do\n  it 'renews' do\n    today = Date.today\n    \
                  expect((today >> 1).day).to eq(today.day)\n  end\nend\n";
    let project = Sandbox::new(&[("spec/a_spec.rb", source)]);
    project.deflake(&["spec/a_spec.rb:3", "-n", "1"]);
    project.write(
        "spec/a_spec.rb",
        source.replace("today = Date.today", "# Rewritten.\n    today = Time.now.to_date"),
    );
    project.deflake(&["verify"]).exits(1).prints("still fails");
    project.write("spec/a_spec.rb", source.replace("Date.today", "Date.new(2024, 6, 12)"));
    project.deflake(&["verify"]).exits(0);
}
