# frozen_string_literal: true

class DeflakeProbe
  class Unordered < DeflakeProbe
    # The order that one query or one listing is given. A shuffle goes by rank, and so is the same whatever the ids.
    class Order
      PRIME = 1_000_003

      # `salt` is any text, and nil for no shuffle.
      def initialize(descending:, salt: nil)
        @descending = descending
        @salt = salt
      end

      def key = [@descending, @salt]

      def arrange(names)
        sorted = names.sort_by(&:b)
        sorted = sorted.sort_by.with_index(1) { |_, rank| ((rank * draw(0)) + draw(1)) % PRIME } if @salt
        @descending ? sorted.reverse : sorted
      end

      # Sort keys over these columns, the best first. The database may refuse some.
      def keys(columns, shuffle:)
        plain = columns.each_with_index.map { |column, index| "#{column} #{direction(index)}" }
        return [plain.join(", "), plain.first].uniq unless @salt && shuffle

        rank = "ROW_NUMBER() OVER (ORDER BY #{columns.join(", ")})"
        ["(#{rank} * #{draw(0)} + #{draw(1)}) % #{PRIME} #{@descending ? "DESC" : "ASC"}", plain.join(", ")]
      end

      private

      def direction(index) = @descending ^ (@salt && draw(index + 2).odd?) ? "DESC" : "ASC"

      # String#hash differs between processes, and Random is a probe's business too.
      def draw(index)
        mixed = "#{index} #{@salt}".each_byte.reduce(7) do |sum, byte|
          (((sum ^ byte) * 16_777_619) + (sum >> 13)) % (2**32)
        end
        (mixed % (PRIME - 1)) + 1
      end
    end
  end
end
