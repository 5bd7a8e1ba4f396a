# frozen_string_literal: true

require_relative "test_helper"

class InvoiceTest < Minitest::Test
  def test_prints_dollars
    assert_equal "5 USD", Shop.price(500)
  end

  def test_rounds_down
    assert_match(/\A1 /, Shop.price(199))
  end
end
