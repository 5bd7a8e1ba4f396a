# frozen_string_literal: true

module Deflake
  module State
    # One detector and its snapshots: the first, the one at the start of the group, and the latest.
    class Gauge
      NOTHING = [].freeze

      attr_reader :detector, :latest

      def initialize(detector)
        @detector = detector
        @built_in = Leaks::Detector === detector
        @first = @marked = @latest = detector.snapshot
      rescue Exception => e # rubocop:disable Lint/RescueException
        broke(e)
      end

      # What changed since the last poll. This runs for every module after every test.
      def poll
        before = @latest
        @latest = @detector.snapshot
        return NOTHING if @built_in && (before.equal?(@latest) || before == @latest)

        @first ||= @built_in ? @latest && @detector.as_loaded(@latest) : @latest
        changes_since(before)
      rescue Exception => e # rubocop:disable Lint/RescueException -- Mocks raise subclasses of Exception itself.
        broke(e)
      end

      def mark = @marked = @latest

      def since_mark
        changes_since(@marked)
      rescue Exception => e # rubocop:disable Lint/RescueException
        broke(e)
      end

      # Tells whether a project's own detector would now give this message.
      def reader(message)
        before = @latest
        -> { before && Array(@detector.diff(before, @detector.snapshot)).map(&:to_s).include?(message) }
      end

      def built_in? = @built_in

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
      def broke(error)
        raise error if [NoMemoryError, SignalException, SystemExit].any? { |fatal| fatal === error }

        Channel.emit(:note, text: "the leak detector #{@detector.class} failed: #{error.class}") unless built_in?
        NOTHING
      end
    end
  end
end
