# frozen_string_literal: true

module Deflake
  module State
    # Most modules hold nothing but unset variables and plain constants. A quick check of them all stands in for
    # polling each after every test.
    class Rest
      NONE = [].freeze

      def initialize
        @of_variables = {}.compare_by_identity
        @of_constants = {}.compare_by_identity
        @names = SourceNames.edition
        gather
      end

      # False if the gauge has to be polled.
      def admit(gauge)
        part = gauge.detector
        case part
        when Leaks::Variables::OfModule then part.resting? && (@of_variables[gauge] = part.unset_check)
        when Leaks::Constants::OfModule then part.likeness&.then { |likeness| @of_constants[gauge] = likeness }
        end
      rescue StandardError
        false
      end

      # Call this after admitting.
      def gather
        @unset = @of_variables.values
        @likeness = PlainData::Likeness.of_all(@of_constants.values)
      end

      def release(gauge) = @of_variables.delete(gauge) || @of_constants.delete(gauge)

      # Releases the gauges that may have something to tell.
      def wake
        woken = stirred_variables + stirred_constants
        gather unless woken.each { |gauge| release(gauge) }.empty?
        woken
      end

      private

      def stirred_variables
        names = @names
        return @of_variables.keys unless names == (@names = SourceNames.edition)

        @unset.all?(&:call) ? NONE : @of_variables.reject { |_, unset| unset.call }.keys
      end

      def stirred_constants
        edition = @edition
        intact = @likeness.holds?
        return NONE if edition == (@edition = Leaks::Constants.edition) && intact

        @of_constants.reject { |gauge, likeness| (intact || likeness.holds?) && gauge.detector.same_values? }.keys
      end
    end
  end
end
