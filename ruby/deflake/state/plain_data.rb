# frozen_string_literal: true

module Deflake
  module State
    # Arrays and hashes that hold only strings, numbers and more of their kind. Ruby's own `hash` reads all of such
    # a table many times faster than a walk in Ruby could.
    module PlainData
      MOST_ITEMS = 20_000
      # `print` is nil for a container that holds something else, or too much.
      Known = Struct.new(:print, :items)
      HASH_OF = { true => Array.instance_method(:hash), false => Hash.instance_method(:hash) }.freeze

      @known = {}.compare_by_identity

      class << self
        # Nil unless the container is plain.
        def print(container)
          known = @known[container]
          if known && (known.print ? known.print == hash_of(container) : known.items == container.size)
            return known.print
          end

          @known.clear if @known.size > MOST_ITEMS
          @room = MOST_ITEMS
          (@known[container] = Known.new((hash_of(container) if plain?(container, 8)), container.size)).print
        end

        # A test may have put a mock inside.
        def hash_of(container)
          HASH_OF[Array === container].bind_call(container)
        rescue Exception # rubocop:disable Lint/RescueException
          nil
        end

        private

        def plain?(value, depth)
          return false if (@room -= 1).negative?

          case value
          when nil, true, false, Integer, Symbol, Float, String, Regexp then true
          when Array then depth.positive? && value.all? { |item| plain?(item, depth - 1) }
          when Hash then depth.positive? && plain?(value.keys, 2) && plain?(value.values, depth)
          else false
          end
        end
      end
    end
  end
end
