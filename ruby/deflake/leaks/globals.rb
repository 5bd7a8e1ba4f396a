# frozen_string_literal: true

module Deflake
  module Leaks
    # Global variables other than Ruby's own, by their whole content.
    class Globals < Detector
      ENGLISH = %w[
        ERROR_INFO ERROR_POSITION FS FIELD_SEPARATOR OFS OUTPUT_FIELD_SEPARATOR RS INPUT_RECORD_SEPARATOR ORS
        OUTPUT_RECORD_SEPARATOR INPUT_LINE_NUMBER NR LAST_READ_LINE DEFAULT_OUTPUT DEFAULT_INPUT PID PROCESS_ID
        CHILD_STATUS LAST_MATCH_INFO IGNORECASE ARGV MATCH PREMATCH POSTMATCH LAST_PAREN_MATCH
      ].map { |name| :"$#{name}" }.freeze
      RUBYS_OWN = (Real.global_variables + ENGLISH).freeze

      def initialize
        super
        @readers = Hash.new { |readers, name| readers[name] = TOPLEVEL_BINDING.eval("-> { #{name} }") }
      end

      def snapshot
        all = Real.global_variables
        @names = (all - RUBYS_OWN).map { |name| Real.text(name) }.grep(/\A\$[[:alpha:]_]/) unless all.size == @count
        @count = all.size
        @names.empty? ? NOTHING : @names.to_h { |name| [name, read(name)] }.compact
      end

      def owns?(state) = state.match?(/\A\$[[:word:]]+\z/) && !RUBYS_OWN.include?(state.to_sym)

      def read(state)
        value = @readers[state].call
        Fingerprint.whole(value) unless nil.equal?(value)
      end

      def keep(state)
        kept = State::Keepsake.new(@readers[state].call)
        -> { TOPLEVEL_BINDING.eval("->(value) { #{state} = value }").call(kept.restored) }
      end

      private

      def kind = :global
      def message(state, _old, _new) = "#{state} was changed"
    end
  end
end
