# frozen_string_literal: true

%w[
  plain_data fingerprint keepsake source_names gauge rest panel shared_set_up renewal lazy_set_up write_tracer
  experiment watch
].each { require_relative "state/#{_1}" }
%w[
  detector env clock globals cache current rows jobs module_detector variables constants methods thread_locals threads
  locale zone directory streams files deliveries sidekiq_state web_mock_switch factory_sequences
].each { require_relative "leaks/#{_1}" }

module Deflake
  # The leak detectors. A project adds its own to `detectors`, or removes one of these.
  #
  # A detector is any object with two methods: `snapshot` returns the state, or nil where it does not apply, and
  # `diff(before, after)` returns a message for each leak.
  module Leaks
    class << self
      # Reading the locale loads code, so it comes before the detectors that list modules.
      def detectors
        @detectors ||= [
          Env, Clock, Globals, Cache, Current, Rows, Jobs, Locale, Variables, Constants, Methods, ThreadLocals,
          Threads, Zone, Directory, Streams, Files, Deliveries, SidekiqState, WebMockSwitch, FactorySequences
        ].map(&:new)
      end

      # Does before the first fork what every fork would otherwise do again.
      def prepare
        Real.silently do
          detectors.grep(Detector).each(&:prepare)
          State::Panel.prepare
        end
      end
    end
  end
end
