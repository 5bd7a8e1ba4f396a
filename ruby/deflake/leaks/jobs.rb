# frozen_string_literal: true

module Deflake
  module Leaks
    # Jobs left in ActiveJob's test queue.
    class Jobs < QueueDetector
      SUFFIX = " in the ActiveJob queue"

      def owns?(state) = state.end_with?(SUFFIX)

      def keep(_state)
        kept = queue&.dup || []
        -> { queue&.replace(kept) }
      end

      private

      def items = queue&.group_by { |job| "#{job[:job] || job["job_class"]}#{SUFFIX}" }

      def queue
        adapter = Real.loaded("ActiveJob::Base")&.then { |base| base._queue_adapter && base.queue_adapter }
        adapter.enqueued_jobs if Real.loaded("ActiveJob::QueueAdapters::TestAdapter")&.===(adapter)
      end

      def message(state, _old, _new) = state.sub(SUFFIX, " was left#{SUFFIX}")
    end
  end
end
