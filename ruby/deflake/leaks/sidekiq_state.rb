# frozen_string_literal: true

module Deflake
  module Leaks
    # Sidekiq's test mode, and the jobs left in its fake queues.
    class SidekiqState < Detector
      def parts = @parts ||= [Mode.new, Queues.new]

      def snapshot = parts.map(&:snapshot)

      def diff(before, after) = parts.zip(before, after).flat_map { |part, old, new| new ? part.diff(old, new) : [] }

      # `Sidekiq::Testing.inline!` and its kin.
      class Mode < SettingDetector
        private

        def settings
          testing = Real.loaded("Sidekiq::Testing") or return
          { "Sidekiq::Testing's mode" => [-> { testing.__test_mode }, ->(mode) { testing.__set_test_mode(mode) }] }
        end
      end

      # `SomeJob.jobs`.
      class Queues < QueueDetector
        SUFFIX = " in the Sidekiq queue"

        def owns?(state) = state.end_with?(SUFFIX)

        def keep(_state)
          queues = Real.loaded("Sidekiq::Queues") or return
          keep_in_place([queues.jobs_by_queue, by_class(queues)])
        end

        private

        def by_class(queues) = queues.respond_to?(:jobs_by_class) ? queues.jobs_by_class : queues.jobs_by_worker

        def items
          queues = Real.loaded("Sidekiq::Queues") or return
          by_class(queues).reject { |_, jobs| jobs.empty? }.transform_keys { |name| "#{name}#{SUFFIX}" }
        end

        def message(state, _old, _new) = state.sub(SUFFIX, " was left#{SUFFIX}")
      end
    end
  end
end
