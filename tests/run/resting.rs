//! Modules that hold little are checked together, from readings taken at boot. No change may slip through.

use super::*;
use crate::support::{BINARY, tool};

const SHOP: &str = r#"module Flags
  class << self
    attr_accessor :sale
  end
end
module Words; ALL = [+"one"].freeze; end
module Table; ROWS = { eur: { cents: [100] } }.freeze; end
module Sizes; ALL = [1].dup; end
module Limit; MOST = 1; end
module Gone; OLD = 1; end
module Fresh; end
module Loaded; ALL = []; end
"#;

const TESTS: &str = r#"require "test_helper"
Loaded::ALL << :while_loading
class A < Minitest::Test
  def test_a = Flags.sale = false
  def test_b = Words::ALL.first << "s"
  def test_c = Table::ROWS[:eur][:cents] << 1
  def test_d = Sizes::ALL[0] = 1.0
  def test_e = Limit.const_set(:MOST, 2)
  def test_f = Gone.send(:remove_const, :OLD)
  def test_g = Fresh.const_set(:NEW, 1)
  120.times { |n| define_method("test_calm_#{n}") { pass } }
end
"#;

#[test]
fn every_kind_of_change_wakes_a_module() {
    let project = Sandbox::new(&[
        ("lib/shop.rb", SHOP),
        ("test/test_helper.rb", "require 'minitest/autorun'\nrequire 'shop'"),
        ("test/a_test.rb", TESTS),
    ]);
    let path = std::env::var("PATH").unwrap();
    let ruby_4 = format!("{}:{path}", tool("ruby-4.0").join("bin").display());
    for (path, start) in [(&path, &[][..]), (&path, &["--cold"]), (&ruby_4, &[])] {
        let arguments = ["test", "-n", "2", "-f", "json"];
        let ran = Ran::of(project.command(BINARY).args(arguments).args(start).env("PATH", path)).exits(1);
        let expected = [
            "a: Flags.@sale was changed @ 4",
            "b: the constant Words::ALL was changed @ 5",
            "c: the constant Table::ROWS was changed @ 6",
            "d: the constant Sizes::ALL was changed @ 7",
            "e: the constant Limit::MOST was changed @ 8",
            "f: the constant Gone::OLD was removed @ 9",
            "g: the constant Fresh::NEW was set @ 10",
        ];
        assert_eq!(leaks_of(&ran), expected, "{start:?} with {path}");
    }
}
