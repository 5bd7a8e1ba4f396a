# frozen_string_literal: true

module Deflake
  module Leaks
    # Mail left in ActionMailer::Base.deliveries.
    class Deliveries < QueueDetector
      STATE = "ActionMailer::Base.deliveries"

      def owns?(state) = state == STATE

      def keep(_state)
        kept = deliveries&.dup || []
        -> { deliveries&.replace(kept) }
      end

      private

      def deliveries = Real.loaded("Mail::TestMailer")&.deliveries
      def items = deliveries&.then { |mail| mail.empty? ? NOTHING : { STATE => mail } }
      def message(state, _old, _new) = "mail was left in #{state}"
    end
  end
end
