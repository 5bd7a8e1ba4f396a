# frozen_string_literal: true

module Deflake
  module Leaks
    # New keys in Rails.cache, when it is a MemoryStore.
    class Cache < Detector
      def snapshot = entries&.keys&.to_h { |key| [state_of(key), true] }

      def changes(before, after, first) = super.each { |change| change[:reset] ||= !after.key?(change[:state]) }

      def owns?(state) = state.start_with?('Rails.cache["')

      def keep(state)
        kept = entries&.select { |key, _| state_of(key) == state } or return
        -> { entries.delete_if { |key, _| state_of(key) == state }.merge!(kept) }
      end

      private

      def entries
        store = Real.loaded("ActiveSupport::Cache::MemoryStore") or return
        rails = Real.loaded("Rails")
        cache = rails.instance_variable_get(:@cache)
        cache.instance_variable_get(:@data) if store === cache
      end

      def state_of(key) = %(Rails.cache["#{Real.text(key)}"])
      def message(state, _old, new) = "#{state} was #{new ? "left in the cache" : "deleted"}"
    end
  end
end
