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
      plan.pairs(:env).each { |name, value| ENV[name] = value }
      plan.all(:shim).each { |shim| require_relative "../shims/#{shim}" }
      @framework.run(plan)
    end

    def observe = @framework.observe

    def seed = plan[:seed].to_i

    # Handles, if the order is imposed.
    def wanted = plan[:order] == "imposed" ? plan.all(:test) : nil

    def loaded(files)
      Channel.emit(:loaded, files:)
      Facts.report_stores
    end

    # Between the loading of the files and the first hook. Ends the process if the plan asks a question in place of
    # a run.
    def answer(catalog)
      case plan[:ask]
      when "list" then list(catalog)
      when "seeds" then Channel.emit(:seeds, seeds: seeds_for(catalog))
      when "wait" then return Mailbox.await_go
      else return
      end
      Channel.emit(:done)
      Real.exit!(0)
    end

    private

    def list(catalog)
      focused = plan.pairs(:focus).map { |file, line| catalog.on_line(file, line.to_i) }
      catalog.selected.each { |test| Channel.emit(:listed, test:) } if focused.empty?
      focused.each { |tests| Channel.emit(:focused, tests: tests.compact, unnamed: tests.include?(nil)) }
    end

    # Seeds under which the framework runs the wanted tests in their order, or at least the last one last.
    def seeds_for(catalog)
      exact = []
      near = []
      deadline = Real.monotonic + 3
      (1..20_000).each do |seed|
        order = catalog.order_for(seed, wanted)
        (order == wanted ? exact : near) << seed if order.last == wanted.last
        break if exact.size >= plan[:count].to_i || Real.monotonic > deadline
      end
      exact.empty? ? near.first(plan[:count].to_i) : exact
    end
  end
end
