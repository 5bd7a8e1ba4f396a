# frozen_string_literal: true

module Deflake
  # Signals from the deflake binary do not reach into a container. There, a process beside the tests ends them
  # as soon as the worker's folder is gone.
  module Watchdog
    def self.guard(lease)
      watched = Process.pid
      Process.setpgid(0, 0) unless Process.getpgrp == watched
      # Forked twice, so that it is no child for a test's `Process.waitall` to wait on.
      Process.wait(fork do
        fork { watch(watched, lease) }
        Real.exit!(0)
      end)
    rescue NotImplementedError
      nil
    end

    def self.watch(watched, lease)
      Real.sleep(0.1) while Real.exist?(lease) && Process.kill(0, watched)
    ensure
      Process.kill(:KILL, -watched)
      Real.exit!(0)
    end
  end
end
