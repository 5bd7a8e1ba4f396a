# frozen_string_literal: true

module Deflake
  module State
    # One detector and its snapshots: the first, the one at the start of the group, and the latest.
    class Gauge
      NOTHING = [].freeze

      attr_reader :detector

      def initialize(detector)
        @detector = detector
        @first = @marked = @latest = guarded { detector.snapshot }
      end

      # What changed since the last poll.
      def poll
        guarded do
          before = @latest
          @latest = @detector.snapshot
          @first ||= @latest
          changes_since(before)
        end || NOTHING
      end

      def mark = @marked = @latest

      def since_mark = guarded { changes_since(@marked) } || NOTHING

      # Tells whether a project's own detector would now give this message.
      def reader(message)
        before = @latest
        -> { before && Array(@detector.diff(before, @detector.snapshot)).map(&:to_s).include?(message) }
      end

      def built_in? = Leaks::Detector === @detector

      private

      def changes_since(before)
        return NOTHING if @latest.nil?
        return before == @latest ? NOTHING : @detector.changes(before, @latest, @first) if built_in?
        return NOTHING if before.nil?

        Array(@detector.diff(before, @latest)).map do |message|
          { kind: :custom, state: message.to_s, message: message.to_s, reset: back_at_first? }
        end
      end

      def back_at_first? = @first == @latest

      # A detector that breaks must not change a test's result. A project is told of its own.
      def guarded
        yield
      rescue NoMemoryError, SignalException, SystemExit
        raise
      rescue Exception => e # rubocop:disable Lint/RescueException -- Mocks raise subclasses of Exception itself.
        Channel.emit(:note, text: "the leak detector #{@detector.class} failed: #{e.class}") unless built_in?
        nil
      end
    end
  end
end
