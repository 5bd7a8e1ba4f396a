# frozen_string_literal: true

module Deflake
  module Leaks
    # Environment variables, by name only: their values may be secrets.
    class Env < Detector
      WHOLESALE = 10

      # Prepended to ENV while lines are traced.
      module Writes
        # The caller of the latest write to each variable.
        def self.callers = @callers ||= {}

        def []=(name, value)
          Writes.callers[name] = Real.caller_locations(1, 1).first
          super
        end
      end

      def snapshot = Real::ENVIRONMENT.call

      def changes(before, after, first)
        found = super.each { |change| change[:state] = state_of(change[:state]) }
        return found if found.size < WHOLESALE

        [{ kind:, state: "ENV", message: "ENV was cleared or replaced", reset: after == first }]
      end

      def owns?(state) = state == "ENV" || state.start_with?('ENV["')

      def read(state)
        @read ||= ENV.singleton_class.prepend(Writes)
        state == "ENV" ? snapshot : snapshot[name_of(state)]
      end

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

      # A library that spells out the name sets the variable for itself. One that is handed it acts for the test.
      def quiet?(name, old, _new)
        frame = Writes.callers.delete(name)
        return false unless old.nil? && frame && !Project.relative(frame.path)

        Project.source(frame.path).lines[frame.lineno - 1]&.match?(/["']#{Regexp.escape(Real.text(name))}["']/) || false
      end

      def state_of(name) = %(ENV["#{Real.text(name)}"])
      def name_of(state) = state[5...-2]
    end
  end
end
