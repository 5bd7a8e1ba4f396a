# frozen_string_literal: true

module Deflake
  module Leaks
    # What the built-in detectors share. Their snapshot maps the name of each state to a fingerprint of its value,
    # and leaves out what is unset.
    class Detector
      Fingerprint = State::Fingerprint
      NOTHING = {}.freeze

      def diff(before, after) = changes(before, after, before).map { |change| change[:message] }

      def changes(before, after, first)
        before ||= NOTHING
        (before.keys | after.keys).filter_map do |state|
          old = before[state]
          new = after[state]
          next if old == new

          message = message(state, old, new) or next
          { kind:, state:, message:, reset: new == first[state], quiet: quiet?(state, old, new) }
        end
      end

      # The objects to poll.
      def parts = [self]

      def prepare = nil

      # The state of a library that a test has just loaded, before that test used it.
      def as_loaded(_snapshot) = NOTHING

      def read(state) = snapshot&.[](state)

      # A lambda that puts the state back as it is now, or nil if that cannot be done.
      def keep(_state) = nil

      private

      def kind = :library

      # Nil for a change that is of no interest.
      def message(state, old, new)
        return "#{state} was set" if old.nil?

        new.nil? ? "#{state} was removed" : "#{state} was changed"
      end

      def quiet?(_state, _old, _new) = false

      def print_of(value) = nil.equal?(value) ? nil : Fingerprint.of(value)

      def keep_in_place(container) = State::Keepsake.new(container).method(:restored)
    end

    # For settings that a library always has once it is loaded, so that their appearing is no change.
    class SettingDetector < Detector
      def snapshot = settings&.transform_values { |reader, _writer| Fingerprint.of(reader.call) }

      def as_loaded(snapshot) = snapshot

      def owns?(state) = settings&.key?(state)

      def keep(state)
        reader, writer = settings[state]
        kept = State::Keepsake.new(reader.call)
        -> { writer.call(kept.restored) }
      end

      private

      def message(state, old, new) = ("#{state} was changed" if old && new)
    end

    # For queues. Only what was added is a leak.
    class QueueDetector < Detector
      def snapshot = items&.transform_values { |list| list.map { |item| Fingerprint.identity(item) } }

      def changes(before, after, first)
        super.each do |change|
          change[:reset] ||= (after.fetch(change[:state], []) - [*before&.[](change[:state])]).empty?
        end
      end
    end
  end
end
