# frozen_string_literal: true

module Deflake
  module Ci
    # Ruby grows its heap a little at a time, and collects before each step. So the first objects of a boot are made
    # with the collector off. It is on again before any test.
    module HeadStart
      # 40 MB, which is about the heap of a large Rails application at work.
      OBJECTS = 1_000_000
      ENABLE = GC.method(:enable)
      STAT = GC.method(:stat)

      class << self
        def take
          GC.disable
          @trace = TracePoint.new(:end) { finish if STAT.call(:total_allocated_objects) > OBJECTS }.tap(&:enable)
          # A project that turns the collector off keeps that, and is not told of our doing so.
          Replace.method_of(GC.singleton_class, :disable) { |_, _, original| finish.then { original.call([]) } }
        end

        def finish
          return unless @trace&.enabled?

          @trace.disable
          ENABLE.call
        end
      end
    end
  end
end
