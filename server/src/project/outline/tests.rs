//! Outlines of small files, drawn as text.

use proptest::prelude::*;

use super::*;

fn drawn(source: &str) -> Vec<String> {
    let outline = Outline::of(source);
    let draw = |item: &Item| {
        let indent = "  ".repeat(outline.lineage(item).count() - 1);
        format!("{indent}{:?} {} {}-{}", item.kind, item.label, item.first_line, item.last_line)
    };
    outline.items.iter().map(draw).collect()
}

const RSPEC: &str = r##"RSpec.describe Shop::Invoice, "#total", :slow, type: :model do
  let("price") { 1 }
  let_it_be(:user) { create(:user) }
  def test_helper = 1

  # deflake: oracle
  #   second line
  it "adds café" do # trailing
    skip "later"
  end
  context "when empty" do
    it { is_expected.to be_zero }
    [1, 2].each do |n|
      specify("pays #{n} times") { pay(n) }
    end
  end
  shared_examples "money" do
    it("rounds") {}
  end
  it_behaves_like "money"
end
"##;

const MINITEST: &str = r##"module Shop
  class Fake
    def test_connection; end
  end
  class CartTest < ActiveSupport::TestCase
    def self.prices(name, value) = define_method("test_#{name}") { assert value }
    setup { @cart = Cart.new }
    def test_empty
      assert true
    ensure
      clean
    end
    def test_with(argument); end
    test "adds an item" do
    end
    prices :apple, 3
    checks "a macro from elsewhere" do
      skip "not now"
    end
    with_flag "on" do
      test("inside") {}
    end
  end
end
describe "Till" do
  describe "open" do
    it("rings") {}
  end
end
"##;

#[test]
fn reads_rspec() {
    assert_eq!(
        drawn(RSPEC),
        [
            "Group Shop::Invoice #total 1-21",
            "  Test adds café 8-10",
            "  Group when empty 11-16",
            "    Test  12-12",
            "    Test pays #{n} times 14-14",
            "  Shared money 17-19",
            "    Test rounds 18-18",
            "  Group behaves like money 20-20",
        ]
    );
}

#[test]
fn reads_minitest_in_every_style() {
    assert_eq!(
        drawn(MINITEST),
        [
            "Group Shop::CartTest 5-23",
            "  Test test_empty 8-12",
            "  Test adds an item 14-15",
            "  Test apple 16-16",
            "  Test a macro from elsewhere 17-19",
            "  Group on 20-22",
            "    Test inside 21-21",
            "Group Till 25-29",
            "  Group open 26-28",
            "    Test rings 27-27",
        ]
    );
}

#[test]
fn a_librarys_own_outer_group_counts_only_if_it_holds_tests() {
    let source = "Dir.chdir('tmp') { clean }\nSuite.spec 'text' do\n  it('reads') {}\nend\n";
    assert_eq!(drawn(source), ["Group text 2-4", "  Test reads 3-3"]);
}

#[test]
fn gives_comments_and_byte_ranges_however_the_file_was_saved() {
    for source in [RSPEC.to_owned(), format!("\u{feff}{}", RSPEC.replace('\n', "\r\n"))] {
        assert_eq!(drawn(&source), drawn(RSPEC));
        let outline = Outline::of(&source);
        let test = outline.at_line(9).unwrap();
        assert_eq!(test.comments, ["deflake: oracle", "second line"]);
        assert!(
            source[test.bytes.clone()].starts_with("it \"adds")
                && source[test.bytes.clone()].ends_with("end")
        );
        assert_eq!(&source[test.body.clone().unwrap()], "skip \"later\"");
    }
    let outline = Outline::of(MINITEST);
    assert_eq!(&MINITEST[outline.at_line(8).unwrap().body.clone().unwrap()], "assert true");
}

#[test]
fn finds_the_declaration_of_a_reported_name() {
    let lines =
        |source, name| -> Vec<_> { Outline::of(source).named(name).iter().map(|it| it.first_line).collect() };
    assert_eq!(lines(RSPEC, "Shop::Invoice#total adds café"), [8]);
    assert_eq!(lines(RSPEC, "Shop::Invoice#total when empty pays 2 times"), [14]);
    assert_eq!(lines(RSPEC, "Shop::Invoice#total behaves like money rounds"), [18]);
    assert_eq!(lines(RSPEC, "Shop::Invoice#total adds"), [0; 0]);
    assert_eq!(lines(MINITEST, "Shop::CartTest#test_empty"), [8]);
    assert_eq!(lines(MINITEST, "Shop::CartTest#test_adds_an_item"), [14]);
    assert_eq!(lines(MINITEST, "Till::open#test_0001_rings"), [27]);
    assert_eq!(lines(MINITEST, "Till::open#test_rings"), [27]);
}

#[test]
fn a_half_typed_line_hides_no_other_test() {
    for typed in ["it \"new\" do", "expect(", "if x", "foo.", "x = ", "[1].each do |n|"] {
        let source =
            format!("describe \"A\" do\n  it \"a\" do\n    {typed}\n  end\n\n  it \"b\" do\n  end\nend\n");
        let outline = Outline::of(&source);
        assert!(outline.broken, "{typed}");
        let test = outline.at_line(6).unwrap();
        assert_eq!((test.label.as_str(), test.parent), ("b", Some(0)), "{typed}");
    }
    assert_eq!(
        drawn("class ATest < Minitest::Test\n  def test_a\n\n  def test_b\n  end\nend\n")[1..],
        ["  Test test_a 2-3", "  Test test_b 4-5"]
    );
}

#[test]
fn survives_very_deep_nesting() {
    for deep in ["[".repeat(30_000), "a + ".repeat(100_000) + "a", "a { ".repeat(12_000), "(".repeat(30_000)]
    {
        let source = format!("describe \"A\" do\n  it(\"a\") {{}}\n  {deep}\nend\n");
        assert_eq!(Outline::of(&source).tests().count(), 1);
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(256))]

    #[test]
    fn any_cut_leaves_a_well_formed_outline(start in 0..1100usize, length in 0..60usize) {
        let whole = format!("{RSPEC}{MINITEST}");
        let source: String = whole.chars().take(start).chain(whole.chars().skip(start + length)).collect();
        for (index, item) in Outline::of(&source).items.iter().enumerate() {
            prop_assert!(source.get(item.bytes.clone()).is_some());
            prop_assert!(item.first_line <= item.last_line);
            prop_assert!(item.parent.is_none_or(|parent| parent < index));
        }
    }
}
