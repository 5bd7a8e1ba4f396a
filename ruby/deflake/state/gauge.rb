# frozen_string_literal: true

module Deflake
  module State
    # One detector, with its first snapshot and its latest.
    class Gauge
      NOTHING = [].freeze

      # `latest` stays the same object for as long as a built-in detector sees no change.
      attr_reader :detector, :latest

      def initialize(detector)
        @detector = detector
        @built_in = Leaks::Detector === detector
        zero
      end

      def zero
        @first = @latest = detector.snapshot
      rescue Exception => e # rubocop:disable Lint/RescueException
        broke(e)
      end

      # What changed since the last poll.
      def poll
        before = @latest
        now = @detector.snapshot
        @failed = false if @failed
        return NOTHING if @built_in && before == now

        @latest = now
        @first ||= @built_in ? now && @detector.as_loaded(now) : now
        since(before)
      rescue Exception => e # rubocop:disable Lint/RescueException -- Mocks raise subclasses of Exception itself.
        broke(e)
      end

      def since(before)
        return NOTHING if @latest.nil?
        return before == @latest ? NOTHING : @detector.changes(before, @latest, @first) if built_in?
        return NOTHING if before.nil?

        Array(@detector.diff(before, @latest)).map do |message|
          { kind: :custom, state: message.to_s, message: message.to_s, reset: @first == @latest }
        end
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

      # A detector that breaks must not change a test's result. A built-in one may meet a test's mock once; if it
      # goes on failing, the user must know that it is blind.
      def broke(error)
        raise error if [NoMemoryError, SignalException, SystemExit].any? { |fatal| fatal === error }

        text = "the leak detector #{@detector.class} failed: #{error.class}"
        Channel.emit(:note, text:) if @failed || !built_in?
        @failed = true
        NOTHING
      end
    end
  end
end
