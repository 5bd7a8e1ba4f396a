# frozen_string_literal: true

module Deflake
  # Turns what a framework does into events.
  class Recorder
    # Stands for State::Watch in a process that only records results.
    module Unwatched
      NO_CHANGES = [].freeze

      class << self
        def group_started(_owner) = nil
        def hooks_may_run = nil
        def test_started(_test) = nil
        def trace_test = nil
        def test_finished = NO_CHANGES
        def abandon = nil
        def group_finished = [nil, NO_CHANGES]
        def run_finished = NO_CHANGES
      end
    end

    attr_reader :tests_started

    def initialize(plan)
      @state = Deflake.settings.records_only ? Unwatched : State::Watch.new(plan)
      @groups = 0
      @tests_started = 0
      @probing = Probing.new(plan)
    end

    # A test may run tests of its own, as a testing library's do. Those are not reported.
    def in_test? = !@began.nil?

    def group(owner)
      return yield if in_test?

      begin
        @state.group_started(owner) if (@groups += 1) == 1
        @state.hooks_may_run
        yield
      ensure
        @state.hooks_may_run
        report_hooks(*@state.group_finished) if (@groups -= 1).zero?
      end
    end

    # `test` is nil in a class without a name.
    def test_started(test)
      @state.test_started(test)
      @test = test
      @tests_started += 1
      test ? Channel.emit(:started, test:) : Channel.emit(:unnamed)
      Ci::Output.test_started(test) if test
      @probing.test_started(test)
      @began = Real.monotonic
      @state.trace_test
    end

    def test_finished(failure:, skipped:, **more)
      seconds = Real.monotonic - @began
      probed = @probing.test_finished
      Ci::Output.test_finished
      changes = @state.test_finished
      @began = nil
      return Channel.emit(:finished, failure:, skipped:, seconds:, changes:, probed:, **more) if @test

      Channel.emit(:error, failure:) if failure
      report_hooks(nil, changes)
    end

    # The test was left by an exception that its framework lets through, such as `exit`.
    def test_abandoned
      @began = nil
      @state.abandon
    end

    def error(exception, context = nil)
      return if in_test?

      Channel.emit(:error, failure: Failure.of(exception, :exception, context:))
      Facts.report_stores
    end

    # `failure_status` is what the framework will exit with if a test has failed.
    def done(unreported: 0, failure_status: 1)
      report_hooks(nil, @state.run_finished)
      Facts.report_stores
      Ci::Coverage.run_finished(Trial.current.plan)
      Preloading.note if Trial.current.plan.order == "imposed"
      Channel.emit(:done, unreported:, failure_status:)
      @done = true
    end

    # A failed test would otherwise pass for the reason of the exit status.
    def exiting(error)
      return if !@done || error.nil? || SystemExit === error

      Channel.emit(:raised_at_exit, failure: Failure.of(error, :exception, context: "at the end of the process"))
    end

    private

    def report_hooks(handle, changes)
      Channel.emit(:hooks, handle:, changes:) unless changes.empty?
    end
  end
end
