# frozen_string_literal: true

class DeflakeProbe
  class Clock < DeflakeProbe
    # Sends every way of reading the wall clock to Clock#read.
    module Readers
      GETTIME = Hooks.builtin(Process, :clock_gettime)
      AT = Hooks.builtin(Time, :at)
      LOCAL = Hooks.builtin(Time, :local)
      PER_SECOND = { second: 1, millisecond: 10**3, microsecond: 10**6, nanosecond: 10**9,
                     float_second: 1.0, float_millisecond: 1e3, float_microsecond: 1e6 }.freeze
      # What these read reaches no test.
      BYSTANDERS = %r{/(?:logger|log_subscriber|tmpdir|timeout|benchmark|notifications/\w+|minitest|net/http)\.rb\z|
                      /(?:active_support/\w*logg\w+|logger/(?:log_device|period))\.rb\z|
                      /lib/(?:selenium|capybara|childprocess|puma)/}x

      private

      def real = Rational(GETTIME.call(Process::CLOCK_REALTIME, :nanosecond), 10**9)

      def replace_readers
        replace_time
        wrap(Process.singleton_class, :clock_gettime) do |_, (clock, unit), original|
          next original.call unless clock == Process::CLOCK_REALTIME

          time = seconds * PER_SECOND.fetch(unit || :float_second)
          time.is_a?(Float) ? time : time.floor
        end
        when_loaded("Date", :infinite?) { replace_dates }
      end

      def replace_time
        wrap(Time.singleton_class, :now) { |type, (options), _| AT.unbind.bind_call(type, seconds, **options.to_h) }
        wrap(Time.singleton_class, :new) do |type, arguments, original|
          next AT.unbind.bind_call(type, seconds, **arguments.first.to_h) if arguments.all?(Hash)

          note_use_of_zone
          original.call
        end
        return unless listing?

        %i[local mktime at].each do |name|
          wrap(Time.singleton_class, name) { |_, _, original| original.call.tap { note_use_of_zone } }
        end
      end

      def replace_dates
        wrap(Date.singleton_class, :today) do |type, arguments, _|
          AT.call(seconds).then { |now| type.civil(now.year, now.month, now.day, *arguments) }
        end
        wrap(DateTime.singleton_class, :now) do |type, arguments, _|
          now = AT.call(seconds)
          offset = Rational(now.utc_offset, 86_400)
          type.civil(now.year, now.month, now.day, now.hour, now.min, now.sec + now.subsec, offset, *arguments)
        end
      end

      # A time that is made in the local zone depends on it, although no clock is read.
      def note_use_of_zone
        frame = outside_frames.first
        site_at(frame.path, frame.lineno)&.then { reach(_1) } if listing? && frame
      end

      # Ruby's own times have nanoseconds and no more.
      def seconds
        return real if DeflakeProbe.quiet?
        return read(nil).floor(9) unless site_matters?

        frames = outside_frames
        # What a gem reads as it loads is not the act of the line that requires it.
        frames = frames.take_while { !_1.base_label.start_with?("<top") || Sites.file(_1.path) } unless in_test?
        read(frames.first&.path&.b&.match?(BYSTANDERS) ? nil : site(frames)).floor(9)
      end

      def outside_frames
        Sites::CALLERS.call(1).drop_while { |frame| Sites.own?(frame.path) || frame.path&.start_with?("<internal:") }
      end
    end
  end
end
