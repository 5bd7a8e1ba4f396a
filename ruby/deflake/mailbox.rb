# frozen_string_literal: true

module Deflake
  # The files that the deflake binary leaves in this worker's folder.
  module Mailbox
    class << self
      attr_accessor :folder

      # It lasts as long as the binary wants this process.
      def lease = "#{@folder}/settings"

      # The binary is about to end this process, and waits for it to clean up.
      def dismissed? = Real.exist?("#{@folder}/leave")

      # It stays there until it is taken.
      def next_plan = Messages.read(Messages::Plan, await("#{@folder}/plan"))

      def take_plan(plan = next_plan) = plan.tap { Real.delete("#{@folder}/plan") }

      def await_go
        Channel.emit(:waiting)
        await("#{@folder}/go")
      end

      def await(path)
        since = Real.monotonic
        until Real.exist?(path)
          Deflake.quit(0) if dismissed? || !Real.exist?(lease)
          Real.sleep(((Real.monotonic - since) / 50).clamp(0.0002, 0.02))
        end
        path
      end
    end
  end
end
