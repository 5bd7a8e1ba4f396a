# frozen_string_literal: true

module Deflake
  module State
    # The gauges of one process.
    class Panel
      # Between two looks for gauges that may rest.
      POLLS_BETWEEN_SETTLINGS = 50

      class << self
        # In a warm worker, so that no fork has to read every module for the first time.
        def prepare
          @prepared_for = Leaks.detectors.grep(Leaks::ModuleDetector)
          @prepared = new.tap { |panel| panel.add(@prepared_for.flat_map(&:parts)) }.tap(&:settle)
        end

        def for(detectors)
          panel = @prepared && @prepared_for == detectors.grep(Leaks::ModuleDetector) ? @prepared.tap(&:zero) : new
          panel.add(detectors.flat_map { |detector| Leaks::Detector === detector ? detector.parts : [detector] })
          panel
        end
      end

      def initialize
        @gauges = {}.compare_by_identity
        @awake = []
        @rest = Rest.new
        @marks = {}.compare_by_identity
        @polls = 0
        @next_settling = 2
      end

      def gauges = @gauges.values
      def parts = @gauges.keys

      def add(parts)
        parts.each { |part| @awake << (@gauges[part] = Gauge.new(part)) unless @gauges.key?(part) }
      end

      def remove(parts)
        gone = parts.filter_map { |part| @gauges.delete(part) }
        @awake -= gone
        gone.each { |gauge| @marks.delete(gauge) }
        @rest.gather if gone.count { |gauge| @rest.release(gauge) }.positive?
      end

      # What changed since the last poll.
      def poll
        changes = []
        @awake.concat(@rest.wake).each do |gauge|
          before = gauge.latest
          found = gauge.poll
          next if found.empty? && before.equal?(gauge.latest)

          @marks[gauge] = before unless @marks.key?(gauge)
          changes.concat(found)
        end
        settle if (@polls += 1) >= @next_settling
        changes.uniq { |change| change[:state] }
      end

      def mark = @marks.clear

      def since_mark = @marks.flat_map { |gauge, before| gauge.since(before) }

      # Takes the present state for the first.
      def zero
        @awake.concat(@rest.wake).each(&:zero)
        @next_settling = 2
      end

      # Only right after a poll, as a resting gauge must be up to date.
      def settle
        @next_settling = @polls + POLLS_BETWEEN_SETTLINGS
        @rest.gather if @awake.reject! { |gauge| @rest.admit(gauge) }
      end
    end
  end
end
