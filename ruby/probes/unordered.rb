# frozen_string_literal: true

require_relative "sql/connection"
require_relative "sql/sqlite"
require_relative "sql/postgres"
require_relative "sql/mysql"
require_relative "sql/statements"
require_relative "unordered/tokens"
require_relative "unordered/select"
require_relative "unordered/order"
require_relative "unordered/sort_keys"
require_relative "unordered/directories"

class DeflakeProbe
  # Gives rows that no ORDER BY fully orders, and the entries of a directory, another order that they could have.
  # A query gets a last sort key in its SQL, since LIMIT chooses rows by their order.
  class Unordered < DeflakeProbe
    include Directories

    QUERY = %r{\A(?:[\s(]|/\*.*?\*/|--[^\n]*)*+(?:SELECT|WITH|(?:UPDATE|DELETE)\b.*\bLIMIT)\b}imn
    SPELLING = /\b[a-z_]\w*\.|\basc\b|\s+|(?<=\$)\d+/n
    SHUFFLES = 3

    private

    def install
      watch_directories
      Sql::Statements.edit(QUERY) { |sql, connection, binds| guarded { sorted(sql, connection, binds) } if in_test? }
    end

    def test_started
      Sql::Statements.watch(self)
      @asked = {}
      @sorted = { tables: [], ordered: true, limited: true }
    end

    def variants
      return [] if sites.empty?

      shuffles = (1..SHUFFLES).map { |seed| { name: "shuffled", seed: } }
      [{ name: "descending" }, { name: "ascending" }, *shuffles].map { _1.merge(tried_on: "both") }
    end

    def sorted(sql, connection, binds)
      selects = connection.memo(sql) { Select.open_in(sql, connection) }
      return unless selects.any? && reach

      # Ids and offsets make a query another one. A time does not: it differs whenever the same query is asked again.
      order = order_for(shape_of(sql), Sql::Statements.values(sql, binds).grep(Integer))
      edited = connection.memo([sql, order.key]) { SortKeys.new(sql, connection).add(selects, order) }
      edited&.dup&.tap { note(selects) }
    end

    # A database plans a query in the same way however its names are spelled.
    def shape_of(sql) = sql.gsub(Sql::Statements::LITERAL, "?").delete('"`').downcase.gsub(SPELLING, "")

    # The same question gets the same answer. Under a shuffle, the next one of its shape gets the reverse, so that
    # two lists that a test compares are sure to differ.
    def order_for(shape, values)
      return Order.new(descending: variant[:name] == "descending") unless variant[:seed]

      asked = @asked[shape] ||= {}
      count = asked[values] ||= asked.size
      Order.new(descending: count.odd?, salt: "#{variant[:seed]} #{count / 2} #{shape}")
    end

    def note(selects)
      tables = selects.filter_map { |select| select.tables.first }.map { Sql.unquoted(_1.name) }
      @sorted = { tables: @sorted[:tables] | tables, ordered: @sorted[:ordered] && selects.all?(&:ordered?),
                  limited: @sorted[:limited] && selects.all?(&:limited?) }
      fact(**@sorted)
    end
  end
end
