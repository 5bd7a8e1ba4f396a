# frozen_string_literal: true

require_relative "test_helper"

class SettingsTest < Minitest::Test
  def test_has_a_currency
    refute_nil Shop.currency
  end

  def test_switches_to_euro
    Shop.currency = "EUR"

    assert_equal "1 EUR", Shop.price(100)
  end
end
