# frozen_string_literal: true

module Deflake
  module ForRSpec
    # Where deflake steps into RSpec.
    module Hooks
      class << self
        # The position of each example and group, if the order is imposed.
        attr_accessor :rank

        def install
          RSpec::Core::Configuration.prepend(Configuration)
          RSpec::Core::Reporter.prepend(Reporter)
          RSpec::Core::Notifications::ExamplesNotification.prepend(ExamplesNotification)
          RSpec::Core::Runner.prepend(Runner)
          RSpec::Core::World.prepend(World)
          RSpec::Core::Example.prepend(Example)
          RSpec::Core::ExampleGroup.singleton_class.prepend(Group)
        end

        def recorder = Trial.current&.recorder

        # True while the suite itself runs, and not one that a spec runs for its own ends.
        def outermost? = recorder && !recorder.in_test?

        def load_files(configuration)
          plan = Trial.current.plan
          files = plan.files - excluded(configuration, plan)
          configuration.files_to_run = files.map { |file| Project.absolute(file) } unless plan.files.empty?
          yield
          configuration.force(example_status_persistence_file_path: nil) unless configuration.only_failures?
          return if RSpec.world.wants_to_quit

          ForRSpec.catalog.take_stock
          Trial.current.loaded(files)
          choose(Trial.current.wanted) if Trial.current.wanted
          Trial.current.answer(ForRSpec.catalog) if Trial.current.lines.any?
        end

        # This module is also the ordering strategy.
        def order(items) = items.select { |item| rank.key?(item) }.sort_by { |item| rank[item] }

        def failure_of(exception, in_teardown)
          exception = exception.all_exceptions.first if exception.respond_to?(:all_exceptions)
          expected = Real::CLASS_OF.bind_call(exception).name.to_s.start_with?("RSpec::")
          kind = expected ? :assertion : :exception
          Failure.of(exception, in_teardown ? :teardown : kind)
        end

        private

        # What the project's `--pattern` and `--exclude-pattern` leave out of the folders that were named.
        def excluded(configuration, plan)
          return [] if plan.folders.empty?

          configuration.files_or_directories_to_run = plan.folders.map { |folder| Project.absolute(folder) }
          plan.files - plan.named - configuration.files_to_run.map { |file| Project.shown(file) }
        end

        def choose(handles)
          examples = ForRSpec.catalog.find(handles)
          self.rank = {}.compare_by_identity
          examples.each { |example| [example, *example.example_group.parent_groups].each { rank[_1] ||= rank.size } }
          by_group = examples.group_by(&:example_group)
          world = RSpec.world
          world.example_groups.select! { |group| rank.key?(group) }
          world.all_example_groups.each { |group| world.filtered_examples[group] = in_defined_order(group, by_group) }
        end

        def in_defined_order(group, by_group)
          times = by_group.fetch(group, []).tally
          group.examples.flat_map { |example| [example] * times.fetch(example, 0) }
        end
      end

      # Prepended to RSpec's class of that name, as are those below.
      module Configuration
        def load_spec_files
          Hooks.outermost? ? Hooks.load_files(self) { super } : super
        end
      end

      # Knows when the run begins and ends.
      module Runner
        def run_specs(groups)
          return super unless Hooks.outermost?

          Trial.current.answer(ForRSpec.catalog)
          due = RSpec.world.example_count(groups)
          Channel.emit(:planned, count: due)
          status = Trial.current.plan.queue ? Ci::Queue.join { super(groups = Share.new(groups)) } : super
          due = groups.due if Share === groups
          unreported = [due - Hooks.recorder.tests_started, 0].max
          Hooks.recorder.done(unreported:, failure_status: status) unless RSpec.world.wants_to_quit
          status
        end
      end

      # The top-level groups, of which `map` reaches only those that this worker takes from the queue.
      class Share < Array
        def due = RSpec.world.example_count(@taken || [])

        def map(&)
          @taken = []
          results = []
          catalog = ForRSpec.catalog
          Ci::Queue.each_share(self, catalog.method(:file_of)) do |groups|
            groups.each { |group| catalog.name_file(catalog.file_of(group)) }
            results.concat(groups.tap { @taken.concat(groups) }.map(&))
          end
          results
        end
      end

      # Hears of errors outside of examples.
      module Reporter
        def notify_non_example_exception(exception, context)
          heading = Real.text(context).lines.first&.strip
          Hooks.recorder&.error(exception, heading)
          Channel.emit(:error, failure: Failure.of(exception, :exception, context: heading)) unless Hooks.recorder
          super
        end
      end

      # To print a failure, RSpec parses its source file, which can outlast the test. Only CI shows this output.
      module ExamplesNotification
        def fully_formatted_failed_examples(*) = Hooks.outermost? && !Ci::Output.shown? ? "" : super
      end

      # Orders the top-level groups.
      module World
        def ordered_example_groups = Hooks.rank && Hooks.outermost? ? Hooks.order(example_groups) : super
      end

      # Orders each group's examples and children, unless it asks for an order of its own.
      module Group
        def run(*)
          Hooks.outermost? && descendant_filtered_examples.any? ? Hooks.recorder.group(self) { super } : super
        end

        def ordering_strategy
          Hooks.rank && Hooks.outermost? && [nil, :random, :global].include?(metadata[:order]) ? Hooks : super
        end
      end

      # Reports each example, with the attempts that a retry gem hides.
      module Example
        def run(*) = deflake_record { super }
        def fail_with_exception(*) = deflake_record { super }
        def skip_with_exception(*) = deflake_record { super }

        private

        # The formatters are told of the result in here.
        def finish(*)
          Ci::Output.test_finished if @deflake_attempts
          super
        end

        def run_after_example
          sound = @exception.nil?
          super
        ensure
          @deflake_attempts&.push(@exception && [@exception, sound])
        end

        def deflake_record
          return yield unless Hooks.outermost?

          begin
            @exception = nil if @deflake_attempts
            @deflake_attempts = []
            Hooks.recorder.test_started(ForRSpec.catalog.describe(self))
            yield.tap { deflake_finish }
          ensure
            Hooks.recorder.test_abandoned if Hooks.recorder.in_test?
          end
        end

        def deflake_finish
          *earlier, last = @deflake_attempts
          Hooks.recorder.test_finished(
            failure: @exception && Hooks.failure_of(@exception, last.nil? ? @deflake_attempts.any? : last[1]),
            skipped: execution_result.status == :pending, name: full_description,
            failed_as_expected: !execution_result.pending_exception.nil?,
            retried: earlier.compact.map { |attempt| Hooks.failure_of(*attempt) }
          )
        end
      end
    end
  end
end
