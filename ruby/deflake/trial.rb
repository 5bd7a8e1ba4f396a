# frozen_string_literal: true

module Deflake
  # One plan, carried out in this process.
  class Trial
    class << self
      attr_accessor :current
    end

    attr_reader :plan, :recorder

    def initialize(plan, framework)
      @plan = plan
      @framework = framework
      @recorder = Recorder.new(plan)
      Trial.current = self
    end

    def run
      plan.env.each { |name, value| ENV[name] = value }
      plan.shims.each { |shim| require_relative "../shims/#{shim}" }
      Ci::Output.start(plan)
      @framework.run(plan)
    end

    def observe = @framework.observe

    def seed = plan.seed

    # Handles, if the order is imposed.
    def wanted = plan.order == "imposed" ? plan.tests : nil

    # The lines whose tests are asked for.
    def lines = plan.ask&.[](:lines) || []

    def loaded(files)
      Channel.emit(:loaded, files:)
      Facts.report_stores
    end

    # Between the loading of the files and the first hook. Ends the process if the plan asks a question in place of
    # a run.
    def answer(catalog)
      case plan.ask&.fetch(:for)
      when "list" then list(catalog)
      when "seeds" then Channel.emit(:seeds, seeds: seeds_for(catalog))
      when "fixture_tables" then Database::FixtureFiles.describe(plan.ask[:tables])
      when "fixture_loaders" then Database::Fixtures.list_loaders(plan.ask[:set], catalog)
      else return tests_starting
      end
      Channel.emit(:done, unreported: 0, failure_status: 1)
      Deflake.quit(0)
    end

    private

    def tests_starting
      Ci::HeadStart.finish
      Mailbox.await_go if plan.ask
      Database.tests_starting(plan)
      MadeFiles.watch unless plan.watch == "nothing" || plan.order == "configured"
    end

    def list(catalog)
      focused = lines.map { |place| catalog.on_line(place[:file], place[:line]) }
      catalog.selected.each { |test| Channel.emit(:listed, test:) } if focused.empty?
      focused.each { |tests| Channel.emit(:focused, tests: tests.compact, unnamed: tests.include?(nil)) }
    end

    # Seeds under which the framework runs the wanted tests in their order, or at least the victims last.
    def seeds_for(catalog)
      exact = []
      near = []
      deadline = Real.monotonic + 3
      (1..20_000).each do |seed|
        order = catalog.order_for(seed, wanted)
        (others_in(order) == others_in(wanted) ? exact : near) << seed if victims_in(order) == victims_in(wanted)
        break if exact.size >= plan.ask[:count] || Real.monotonic > deadline
      end
      exact.empty? ? near.first(plan.ask[:count]) : exact
    end

    def victims_in(order) = order.last(plan.victims).sort
    def others_in(order) = order[0...-plan.victims]
  end
end
