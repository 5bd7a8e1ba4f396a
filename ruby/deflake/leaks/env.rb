# frozen_string_literal: true

module Deflake
  module Leaks
    # Environment variables, by name only: their values may be secrets.
    class Env < Detector
      WHOLESALE = 10

      def snapshot = Real::ENVIRONMENT.call

      def changes(before, after, first)
        found = super.each { |change| change[:state] = state_of(change[:state]) }
        return found if found.size < WHOLESALE

        [{ kind:, state: "ENV", message: "ENV was cleared or replaced", reset: after == first }]
      end

      def owns?(state) = state == "ENV" || state.start_with?('ENV["')

      def read(state) = state == "ENV" ? snapshot : snapshot[name_of(state)]

      def keep(state)
        kept = snapshot
        lambda do
          names = state == "ENV" ? kept.keys | snapshot.keys : [name_of(state)]
          names.each { |name| Real::SET_VARIABLE.call(name, kept[name]) }
        end
      end

      private

      def kind = :env
      def message(name, old, new) = super(state_of(name), old, new)

      # Puma names its environment when Capybara starts it.
      def quiet?(name, old, _new) = name == "RACK_ENV" && old.nil? && !Real.loaded("Puma").nil?

      def state_of(name) = %(ENV["#{Real.text(name)}"])
      def name_of(state) = state[5...-2]
    end
  end
end
