# frozen_string_literal: true

module Deflake
  # What the deflake binary asks for: a file of keys and values, each ended by NUL. A key may repeat.
  class Plan
    NONE = [].freeze

    def self.read(path) = new(Real.binread(path).force_encoding(Encoding::UTF_8).split("\0", -1))

    def initialize(words)
      @values = {}
      words.each_slice(2) { |key, value| (@values[key.to_sym] ||= []) << value if value }
    end

    def [](key) = all(key).first
    def all(key) = @values.fetch(key, NONE)
    def pairs(key) = all(key).each_slice(2).to_a
  end
end
