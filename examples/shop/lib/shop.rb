# frozen_string_literal: true

# Prices, in the currency that the shop is set to.
module Shop
  class << self
    attr_accessor :currency

    def price(cents) = "#{cents / 100} #{currency}"
  end

  self.currency = "USD"
end
