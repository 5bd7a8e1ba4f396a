# frozen_string_literal: true

module Deflake
  module Ci
    # Marks where each test's own output begins and ends, within that output: only so does the order hold through a
    # container's pipes. The other end is server/src/runner/output.rs.
    module Output
      # Prepended to minitest-reporters' JUnitReporter, which would delete the first run's reports.
      module KeepsReports
        def initialize(folder = "test/reports", _empty = nil, *rest) = super(folder, false, *rest)
      end

      class << self
        def start(plan)
          return unless plan.marks_output

          $stdout.sync = true
          @stream = $stdout.dup
          return unless rerun? || plan.queue&.fetch(:is_late)

          Loading.when_defined("Minitest::Reporters::JUnitReporter") { _1.prepend(KeepsReports) }
        end

        # The project's reporters must not replace their account of the whole suite with one of a few tests.
        def rerun? = Trial.current.plan.then { |plan| plan.marks_output && plan.order != "configured" }

        # Whether anybody reads what the project's reporters print.
        def shown? = Trial.current.plan.marks_output && !rerun?

        def test_started(test) = mark(test[:handle])

        def test_finished = mark("")

        private

        def mark(handle)
          @stream&.syswrite("\0deflake:#{handle}\0") unless handle == @marked
          @marked = handle
        rescue IOError, SystemCallError
          nil # A test has closed it.
        end
      end
    end
  end
end
