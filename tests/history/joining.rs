//! A Ruby test has one history, whether a report or deflake saw it first.

use super::*;

const SPEC: &str = r#"RSpec.shared_examples("a shelf") { it("holds") { } }
RSpec.describe "Shop" do
  subject { 1 }
  it("adds") { }
  it { is_expected.to eq 1 }
  it { is_expected.to eq 2 - 1 }
  it { is_expected.to be_odd }
  it("same") { }
  it("same") { raise }
  it_behaves_like "a shelf"
end
"#;

const TEST: &str = r#"require "minitest/autorun"
if ENV["JUNIT"]
  require "minitest/reporters"
  Minitest::Reporters.use! Minitest::Reporters::JUnitReporter.new("reports")
end
class ShopTest < Minitest::Test
  def test_adds; end
  def test_breaks = flunk
end
describe("Tax") { it("rounds") { } }
"#;

/// Every test must end with two equal attempts, one from each side.
fn assert_shared(file: (&str, &str), tests: usize, write_report: &str) {
    for steps in [["import reports/*", "ci --reruns 0"], ["ci --reruns 0", "import reports/*"]] {
        let sandbox = Sandbox::new(&[file]).with_plugins();
        sandbox.commit();
        sandbox.shell(write_report).exits(1);
        for step in steps {
            sandbox.shell(&format!("'{}' {step}", crate::support::BINARY));
        }
        let stories = stories(&sandbox);
        let shared = stories.iter().filter(|story| story.ends_with(": PP") || story.ends_with(": FF"));
        assert_eq!((shared.count(), stories.len()), (tests, tests), "{steps:?}: {stories:#?}");
    }
}

#[test]
fn rspec_with_generated_names_twins_and_shared_examples() {
    assert_shared(
        ("spec/shop_spec.rb", SPEC),
        7,
        "rspec --order rand:3 --format json --out reports/rspec.json",
    );
}

#[test]
fn minitest_from_a_reporter_that_loses_the_class() {
    assert_shared(("test/shop_test.rb", TEST), 3, "JUNIT=1 ruby test/shop_test.rb");
}

#[test]
fn minitest_from_a_reporter_that_keeps_it() {
    let report = r#"<testsuites><testsuite name="ShopTest" filepath="test/shop_test.rb">
        <testcase name="test_adds" lineno="7" classname="ShopTest" assertions="0"/>
        <testcase name="test_breaks" lineno="8" classname="ShopTest" assertions="1"><failure/></testcase></testsuite>
        <testsuite name="Tax"><testcase name="test_0009_rounds" assertions="0"/></testsuite></testsuites>"#;
    assert_shared(
        ("test/shop_test.rb", TEST),
        3,
        &format!("mkdir reports; echo '{report}' > reports/a.xml; exit 1"),
    );
}
