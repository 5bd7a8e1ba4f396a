# frozen_string_literal: true

module Deflake
  module State
    # Finds the lines that write some states, by reading them again after each line of the project.
    class WriteTracer
      STEPS = %i[line call b_call return b_return].freeze
      LOADERS = %i[require require_relative load].freeze
      # A state's values in turn, each with the write that made it.
      Trail = Struct.new(:reader, :prints, :writes, :seconds)
      # What reading one state may cost in one test, and all of them in a trial. Past that, its line stays unknown.
      SECONDS_EACH = 0.5
      SECONDS_IN_ALL = 20

      def initialize(watch)
        @watch = watch
        @hook_trails = {}
        @seconds = 0
      end

      def follow_hooks(states)
        @hook_trails = trails_for(states)
        resume_hooks
      end

      def resume_hooks
        @hook_trails.each_value { |trail| trail.prints[-1] = read(trail) }
        start(@hook_trails, nil)
      end

      def follow_test(states, file)
        @renewal ||= Renewal.new(@watch) { check if @own_file && @trails && own_thread? }
        @renewal.test_starting(states)
        start(trails_for(states).each { |state, trail| @renewal.began(state, trail.prints.first) }, file)
      end

      # The writes of each state that was followed, or nil if none was.
      def pause
        trails = @trails or return
        [@steps, @compiles, @loaders].each(&:disable)
        check
        @renewal.test_finished if @own_file
        @trails = nil
        @last_trails = trails
        trails.transform_values { |trail| writes_of(trail) }
      end

      def writes_of_hooks(state) = @hook_trails.key?(state) ? writes_of(@hook_trails[state]) : []

      # Whether the last test left nothing in a state for the next to find: what the shared set-up wipes out, or, where
      # it was unset, an empty list, or a flag or a depth that it raised and lowered again.
      def left_blank?(state)
        return true if @renewal.renewed?(state)

        first, *between, last = @last_trails[state].prints
        printed = ->(values) { values.flat_map { |value| [Fingerprint.of(value), Fingerprint.whole(value)] } }
        first.nil? && printed.call(between.empty? ? [[], {}] : [[], {}, false, 0]).include?(last)
      end

      def module_loaded
        @trails&.each { |state, trail| trail.reader = @watch.reader(state) }
      end

      private

      def writes_of(trail) = trail.seconds > SECONDS_EACH ? [] : trail.writes.compact

      def trails_for(states)
        states.to_h { |state| [state, Trail.new(@watch.reader(state), [], [nil], 0).tap { _1.prints << read(_1) }] }
      end

      def start(trails, file)
        return if trails.empty?

        @trails = trails
        @own_file = file
        @origin = nil
        @thread = Real.current
        @steps ||= TracePoint.new(*STEPS) { Project.relative(_1.path) ? step(_1) : step_in_library(_1) }
        @compiles ||= TracePoint.new(:script_compiled) { |point| load_began if own_thread? && !point.eval_script }
        @loaders ||= TracePoint.new(:c_call, :c_return) do |point|
          count_load(point) if LOADERS.include?(point.method_id)
        end
        [@steps, @compiles].each(&:enable)
      end

      def own_thread? = Real.current.equal?(@thread)

      def step(point)
        return unless own_thread?

        check
        return @steps.disable if @trails.each_value.all? { |trail| trail.seconds > SECONDS_EACH }

        returning = point.event == :return || point.event == :b_return
        @origin = returning ? project_stack(1, 60).first : Project.place(point.path, point.lineno)
      end

      # A Singleton's instance is made on first use.
      def step_in_library(point)
        return unless point.method_id == :instance && point.path.end_with?("/singleton.rb") && own_thread?

        check(loading: point.event != :call)
      end

      # The lines of a file that is being loaded are not followed: all that it does is one write.
      def load_began
        check
        @depth = 1
        [@steps, @compiles].each(&:disable)
        @loaders.enable
      end

      def count_load(point)
        return unless own_thread? && (@depth += point.event == :c_call ? 1 : -1).zero?

        @loaders.disable
        check(loading: point.method_id != :load)
        [@steps, @compiles].each(&:enable)
      end

      def check(loading: false)
        @trails.each do |state, trail|
          value = read(trail)
          next if value == trail.prints.last

          @renewal.wrote(state, value) if @own_file
          # Going back to an earlier value undoes the writes since.
          earlier = trail.prints.index(value)
          next [trail.prints, trail.writes].each { |list| list.slice!((earlier + 1)..) } if earlier

          trail.prints << value
          trail.writes << write(loading)
        end
      end

      def read(trail)
        trail.seconds = Float::INFINITY if @seconds > SECONDS_IN_ALL
        trail.seconds > SECONDS_EACH ? trail.prints.last : timed(trail) { Real.silently { trail.reader.call } || nil }
      rescue Exception # rubocop:disable Lint/RescueException -- In mid-test, a mock may stand in for the state.
        trail.prints.last
      end

      # Processor time, so that a busy machine does not change what is found.
      def timed(trail)
        began = Real.clock_gettime(Real::THREAD_TIME)
        yield
      ensure
        spent = Real.clock_gettime(Real::THREAD_TIME) - began
        trail.seconds += spent
        @seconds += spent
      end

      def write(loading)
        return { place: { file: "", line: 0 }, origin: { file: "", line: 0 }, loading: } if loading
        return unless @origin

        places = [@origin, *project_stack(0, 400)]
        own = places.find { |place| place[:file] == @own_file } unless @renewal&.in_hook?
        shown = own || places.find { |place| Project.test_side?(place[:file]) }
        lazy = places.take_while { |place| !Project.test_side?(place[:file]) }.any? { |place| LazySetUp.at?(place) }
        { place: shown || @origin, origin: @origin, loading: lazy }
      end

      def project_stack(skipped, depth)
        Real.caller_locations(1, depth).filter_map { |frame| Project.place(frame.path, frame.lineno) }.drop(skipped)
      end
    end
  end
end
