# frozen_string_literal: true

require_relative "row_counter"
require_relative "sqlite_file"

module Deflake
  module Leaks
    # Rows that ActiveRecord's databases gained or lost for good. Each reading is a table's count, and that count
    # without what loading fixtures did to it: a leak changes both.
    class Rows < Detector
      PREFIX = "table "

      # Empties the tables inside a transaction, and returns what rolls it back.
      def self.hide(states)
        base = Real.loaded("ActiveRecord::Base") or return
        connection = base.respond_to?(:lease_connection) ? base.lease_connection : base.connection
        tables = states.map { |state| state.delete_prefix(PREFIX) } & connection.tables
        connection.begin_transaction(joinable: false)
        connection.disable_referential_integrity do
          tables.each { |table| connection.delete("DELETE FROM #{connection.quote_table_name(table)}") }
        end
        -> { connection.rollback_transaction if connection.transaction_open? }
      rescue StandardError
        nil
      end

      def initialize
        super
        @counters = {}.compare_by_identity
        @fixtures = Hash.new(0)
      end

      def prepare = Facts.database_pools.select(&:connected?).each { |pool| (@connected ||= []) << name_of(pool) }

      def snapshot
        now = counts
        @readings = now&.to_h { |state, count| [state, [count, count - @fixtures[state]]] } unless now == @counts
        @counts = now
        @readings
      end

      def changes(before, after, first)
        super.each { |change| change[:reset] ||= same?(first[change[:state]], after[change[:state]]) }
      end

      def as_loaded(snapshot) = snapshot

      def owns?(state) = state.start_with?(PREFIX)

      def keep(state)
        -> { Rows.hide([state]) } if counts&.[](state)&.zero?
      end

      def loading_fixtures
        before = counts(exactly: true)
        yield
      ensure
        @counts = :outdated
        counts(exactly: true)&.each { |state, count| @fixtures[state] += count - before.fetch(state, count) } if before
      end

      private

      def kind = :rows

      def same?(old, new) = old && new && (old.first == new.first || old.last == new.last)

      def message(state, old, new)
        "rows were #{new.last > old.last ? "left in" : "deleted from"} #{state}" if old && new && !same?(old, new)
      end

      def counts(exactly: false)
        pools = Facts.database_pools
        return if pools.empty?

        notice_fixtures
        pools.each_with_index.with_object({}) do |(pool, index), found|
          next unless index.zero? || pool.connected? || @connected&.include?(name_of(pool))

          counter = @counters[pool] ||= RowCounter.new(pool, PREFIX, index.zero? ? "" : " of #{name_of(pool)}")
          found.merge!(counter.counts(exactly:))
        end
      end

      def name_of(pool) = pool.respond_to?(:db_config) ? pool.db_config.name : pool.spec.name

      def notice_fixtures
        @notice_fixtures ||= Module.new.tap do |hook|
          rows = self
          hook.define_method(:read_and_insert) { |*arguments| rows.loading_fixtures { super(*arguments) } }
          Loading.when_defined("ActiveRecord::FixtureSet") { |set| set.singleton_class.prepend(hook) }
        end
      end
    end
  end
end
