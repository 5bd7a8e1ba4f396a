# frozen_string_literal: true

# Keeps every core busy for as long as this process lives:
#
#   RUBYOPT=-r./.deflake/busy.rb rspec
unless ENV["DEFLAKE_BUSY"]
  ENV["DEFLAKE_BUSY"] = "1"
  watched = Process.pid
  # Forked twice, so that they are no children for a test to wait on. They stay in this process's session,
  # as some schedulers share the time fairly among sessions.
  Process.wait(fork do
    require "etc"
    (Etc.nprocessors * 4).times do
      fork do
        100_000.times { nil } while Process.kill(0, watched)
      ensure
        exit!(0)
      end
    end
    exit!(0)
  end)
end
