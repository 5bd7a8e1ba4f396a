//! The unordered probe: rows and directory entries in another order.

use super::*;
use crate::support::servers::{MariaDb, Postgres};

pub(super) const SQLITE: &str = "{ adapter: sqlite3, database: test.sqlite3 }";

/// A job for each shape of query would take minutes, so plain Ruby runs them under the probes' files.
#[track_caller]
fn assert_shapes(project: &Sandbox, library: &str, config: &str, at_least: usize) {
    let mut ruby = project.command("ruby");
    for file in ["probe", "unordered", "ids"] {
        ruby.arg(format!("-r{}/ruby/probes/{file}.rb", env!("CARGO_MANIFEST_DIR")));
    }
    let ran = Ran::of(ruby.args([&format!("{library}_shapes.rb"), config])).exits(0);
    let (sound, faults): (Vec<_>, Vec<_>) = ran.stdout.lines().partition(|line| line.starts_with("ok "));
    assert!(faults.is_empty() && sound.len() >= at_least, "{library}, {config}:\n{}", ran.stdout);
}

fn shapes() -> Sandbox {
    Sandbox::copy_of("tests/fixtures/database_probes")
}

#[track_caller]
fn assert_shapes_on(config: &str) {
    assert_shapes(&shapes(), "active_record", config, 50);
    assert_shapes(&shapes().on_rails_7_2(), "active_record", config, 50);
    assert_shapes(&shapes(), "sequel", config, 18);
}

#[test]
fn queries_and_sequences_of_every_shape_on_sqlite() {
    assert_shapes_on(SQLITE);
}

#[test]
fn queries_and_sequences_of_every_shape_on_postgres() {
    assert_shapes_on(&Postgres::start().config("shop"));
}

#[test]
fn queries_and_sequences_of_every_shape_on_mariadb() {
    assert_shapes_on(&MariaDb::start().config("shop"));
}

#[test]
fn directory_listings_of_every_shape() {
    assert_shapes(&shapes(), "directory", "", 19);
}

/// The body starts on line 3, and its tests run in a transaction.
pub(super) fn with_boats(config: &str, body: &str) -> Sandbox {
    let project = minitest(&format!("require_relative \"helper\"\n{body}"));
    let helper = r#"require "active_record"
        require "yaml"
        ActiveRecord::Base.establish_connection(YAML.safe_load(File.read("database.yml")))
        %i[boats oars].each do |table|
          ActiveRecord::Base.connection.create_table(table, if_not_exists: true) { |t| t.string :name; t.integer :feet }
        end
        class Boat < ActiveRecord::Base; end
        class Oar < ActiveRecord::Base; end
        class Minitest::Test
          def before_setup = ActiveRecord::Base.connection.begin_transaction(joinable: false)
          def after_teardown = ActiveRecord::Base.connection.rollback_transaction
        end"#;
    project.write("test/helper.rb", helper);
    project.write("database.yml", config);
    project
}

#[test]
fn a_job_finds_the_query_or_listing_and_says_what_to_change() {
    let project = with_boats(
        SQLITE,
        r#"class A < Minitest::Test
             def setup = { "punt" => 20, "skiff" => 12, "yawl" => 12 }.each { |name, feet| Boat.create!(name:, feet:) }

             def test_tie
               assert_includes Boat.pluck(:name), "punt"
               longest = Boat.order(feet: :desc).limit(2).pluck(:name)
               assert_equal 3, Boat.all.to_a.size
               assert_equal %w[punt skiff], longest.sort
             end

             def test_folders = assert_equal(Dir.children("port"), Dir.children("starboard"))
             def test_total = assert_equal(%w[skiff yawl], Boat.order(:feet, :name).limit(2).pluck(:name))
             def test_spelling = assert_equal(Boat.order(:feet).first, Boat.order("feet").first)
           end"#,
    );
    project.shell("mkdir port starboard && touch port/a port/b starboard/a starboard/b").exits(0);
    let ran = run(&project, "test -n 1 --probe unordered").exits(1);
    assert_forced(&project, &ran.entry("tie"), "unordered", 8, "rows of boats that tie");
    assert_eq!([&ran.entry("total")["verdict"], &ran.entry("spelling")["verdict"]], ["stable"; 2]);
    assert_forced(&project, &ran.entry("folders"), "unordered", 13, "Sort the listing");
}
