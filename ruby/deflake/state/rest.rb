# frozen_string_literal: true

module Deflake
  module State
    # Most modules hold nothing but unset variables and plain constants. One check of them all, mostly in C, stands
    # in for polling each after every test.
    class Rest
      attr_reader :awake

      def initialize(gauges)
        resting, @awake = gauges.partition { |gauge| Leaks::ModulePart === gauge.detector && gauge.detector.resting? }
        @of_variables, @of_constants = resting.partition { |gauge| Leaks::Variables::OfModule === gauge.detector }
        @unset = @of_variables.flat_map { |gauge| gauge.detector.unset }
        @plain = @of_constants.flat_map { |gauge| gauge.detector.mutable_values }
        @names = SourceNames.edition
        @constants = constants_print
      end

      # The gauges that may have something to tell.
      def stirring
        constants = constants_print
        woken = constants && constants == @constants ? [] : @of_constants
        @constants = constants
        @woken = woken + (variables_unset? ? [] : @of_variables)
        @before = @woken.map(&:latest)
        @awake + @woken
      end

      # After a poll: whether a module that was resting now holds something new.
      def outdated? = @names != SourceNames.edition || @woken.map(&:latest) != @before

      private

      def variables_unset?
        @names == SourceNames.edition && @unset.all? { |reader, name| nil.equal?(reader.call(name)) }
      end

      def constants_print = PlainData.hash_of(@plain)&.then { |print| [print, Leaks::Constants.edition] }
    end
  end
end
