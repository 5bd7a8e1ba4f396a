# frozen_string_literal: true

module Deflake
  module State
    # Arrays and hashes that hold only strings, numbers and more of their kind. Ruby compares such a table with a
    # copy many times faster than a walk in Ruby could read it.
    module PlainData
      MOST_ITEMS = 20_000
      HASH_OF = { true => Array.instance_method(:hash), false => Hash.instance_method(:hash) }.freeze
      # `print` is nil for a container that holds something else, or too much.
      Known = Struct.new(:print, :items, :likeness)

      # Shallow copies of the strings and containers that are not frozen. Nothing else can change.
      class Likeness
        attr_reader :parts, :copies

        def self.of_all(likenesses) = new(likenesses.flat_map(&:parts), likenesses.flat_map(&:copies))

        def initialize(parts, copies = parts.map(&:dup))
          @parts = parts
          @copies = copies
        end

        def holds?
          @copies.eql?(@parts)
        rescue Exception # rubocop:disable Lint/RescueException -- A test may have put a mock inside.
          false
        end
      end

      @known = {}.compare_by_identity

      class << self
        # Nil unless the container is plain.
        def print(container)
          known = @known[container]
          return known.print if known && (known.print ? known.likeness.holds? : known.items == container.size)

          @known.clear if @known.size > MOST_ITEMS
          likeness = likeness_of(container)
          print = HASH_OF[Array === container].bind_call(container) if likeness
          (@known[container] = Known.new(print, container.size, likeness)).print
        end

        # Nil unless the value is plain.
        def likeness_of(value)
          @room = MOST_ITEMS
          parts = []
          Likeness.new(parts) if plain?(value, 8, parts)
        end

        private

        def plain?(value, depth, parts)
          return false if (@room -= 1).negative?

          case value
          when nil, true, false, Integer, Symbol, Float, Regexp then return true
          when String then nil
          when Array then return false unless all_plain?(value, depth, parts)
          when Hash then return false unless all_plain?(value.keys, 2, parts) && all_plain?(value.values, depth, parts)
          else return false
          end
          parts << value unless value.frozen?
          true
        end

        def all_plain?(items, depth, parts) = depth.positive? && items.all? { |item| plain?(item, depth - 1, parts) }
      end
    end
  end
end
