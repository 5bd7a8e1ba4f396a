# frozen_string_literal: true

# The part of deflake that lives in the user's test process. It runs the tests it is told to, in that order, and
# reports what it saw. It requires no library, not even a standard one: that would hide a missing `require`.
module Deflake
  class << self
    attr_reader :settings

    # `folder` holds this worker's settings, plans and events.
    def start(folder)
      Channel.open("#{folder}/events")
      Mailbox.folder = folder
      @settings = Messages.read(Messages::Settings, Mailbox.lease)
      settings.env.each { |name, value| ENV[name] = value }
      DeflakeEnvironment::OVERRIDDEN.each { |variable, inherited| Channel.emit(:overridden, variable:, inherited:) }
      ENV["DEFLAKE_OUTPUT"] = "#{folder}/events"
      $LOAD_PATH << __dir__
      hurry if settings.records_only
      load_parts
      Loading.watch(project: !settings.records_only)
      Database.watch
      Worker.new(folder, settings.framework == "rspec" ? ForRSpec : ForMinitest).start
    end

    # Ends the process without its `at_exit` hooks, which would run the tests.
    def quit(status)
      Database.leave
      Real.exit!(status)
    end

    private

    def hurry
      Ci::HeadStart.take
      # A container's mount may hold writes back until the file is closed.
      Channel.keep_open unless settings.watchdog
    end

    # All before the project, which may stub or replace what they use. Its helper may name `Leaks` in any run.
    def load_parts
      require_relative "deflake/for_#{settings.framework}"
      return autoload(:Leaks, "#{__dir__}/deflake/leaks") if settings.records_only

      %w[leaks boot/hazards code_cache locale_cache preloading made_files].each { require_relative "deflake/#{_1}" }
    end
  end
end

require_relative "shims/test_environment"
%w[real json messages channel mailbox project loading facts watchdog failure probing recorder replace database trial
   worker rails_prepare ci/queue ci/rails_workers ci/coverage ci/output
   ci/head_start].each { require_relative "deflake/#{_1}" }
