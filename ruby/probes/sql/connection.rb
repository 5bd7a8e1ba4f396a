# frozen_string_literal: true

class DeflakeProbe
  # What the probes that act on databases have in common.
  module Sql
    # `key` has the columns that tell rows apart, as SQL, and is empty for a view. `id` is the name of a primary key
    # of one column, and `counted` that of the column which a sequence fills. `sorted` is for a view with an ORDER BY.
    Table = Struct.new(:name, :key, :id, :counted, :sorted, keyword_init: true) do
      def self.view(name, definition) = new(name:, key: [], sorted: definition.b.match?(/\bORDER\s+BY\b|RECURSIVE/in))
    end

    def self.unquoted(name) = name.split(".").last.delete("\"`")

    # A probe's own way to a database. It uses the project's connection, so that it sees the test's transaction,
    # but speaks to the driver, so that no query log or counter notices. Names are given as SQL spells them.
    class Connection
      DRIVERS = { "SQLite3::Database" => :Sqlite, "PG::Connection" => :Postgres, "Mysql2::Client" => :Mysql }.freeze

      @known = {}.compare_by_identity

      class << self
        def to(driver)
          @known[driver] ||= DRIVERS.filter_map do |name, type|
            Sql.const_get(type).new(driver) if Hooks.loaded(name)&.then { _1 === driver }
          end.first
        end

        # For when tables may have changed.
        def forget = @known.clear
      end

      def initialize(driver)
        @driver = driver
        @tables = {}
        @memos = {}
      end

      # Keeps what the block works out for as long as the tables stay the same.
      def memo(key) = @memos.fetch(key) { @memos[key] = yield }

      # Nil for anything but the project's own tables and views.
      def table(name) = @tables.fetch(name) { @tables[name] = attempt { describe(text(name)) } }

      # How many columns this statement gives. Nil if the database refuses it. It is not run.
      def width(sql) = attempt { prepared_width(text(sql)) }

      def sorts_groups? = false
      def backslash_escapes? = false

      # Whether no one but this trial will see the database.
      def private? = Hooks.loaded("Deflake::Database")&.stores&.any? { |store| store.copied? && named?(store.copy) }

      def highest_id(table) = value("SELECT MAX(#{quoted(table.counted)}) FROM #{table.name}").to_i

      # For a database whose sequence cannot be moved once and for all. The block gives the number.
      def tell_next_insert = nil

      private

      def named?(name) = name == database
      def value(sql) = rows(sql).dig(0, 0)
      def text(bytes) = bytes.dup.force_encoding(Encoding::UTF_8)
      def quoted(name) = %("#{name.gsub('"', '""')}")
      def literal(words) = "'#{words.gsub("'", "''")}'"

      def attempt(&)
        DeflakeProbe.quietly(&)
      rescue refusal
        nil
      end
    end
  end
end
