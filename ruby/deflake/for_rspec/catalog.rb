# frozen_string_literal: true

module Deflake
  module ForRSpec
    # Names each example, and knows where it was declared.
    class Catalog
      # `source` is the lines that define the example and its groups. It is `sole` if they define no other.
      Entry = Struct.new(:handle, :name, :twin, :source, :sole)
      ADDRESS = /0x\h{6,}/

      # Running an example can change its description, so all of a file's are named before the first of them runs.
      # A worker of a queue leaves that until it takes the file.
      def take_stock
        @examples = RSpec.world.all_examples
        @twins = Hash.new(0)
        @entries = {}.compare_by_identity
        @files_to_name = @examples.group_by { |example| file_of(example) }
        @files_to_name.dup.each_key { |file| name_file(file) } unless Trial.current.plan.queue
      end

      def name_file(file)
        @files_to_name.delete(file)&.group_by { |example| entry_of(example).source }&.each_value do |examples|
          entry_of(examples.first).sole = examples.one? && Deflake.settings.names_may_vary
        end
      end

      # Of an example or a group.
      def file_of(item) = Project.shown(item.metadata[:rerun_file_path])

      def describe(example)
        entry = entry_of(example)
        file = file_of(example)
        { handle: entry.handle, id: example.id, name: example.full_description, key_name: entry.name, twin: entry.twin,
          group: example.example_group.id, place: { file:, line: line_of(example) }, load_file: file,
          source: entry.source, sole: entry.sole || false,
          tags: example.metadata.filter_map { |key, value| key if true.equal?(value) } }
      end

      def selected = RSpec.world.all_example_groups.flat_map(&:filtered_examples).map { |example| describe(example) }

      # What `rspec FILE:LINE` selects.
      def on_line(file, line)
        known = RSpec.world.registered_example_group_files.find { |path| Project.shown(path) == file }
        filters = { (known || Project.absolute(file)) => [line] }
        applies = ->(example) { RSpec::Core::MetadataFilter.filter_applies?(:locations, filters, example.metadata) }
        @examples.select(&applies).map { |example| describe(example) }
      end

      # By name, as an id is a position, which another example may have in this process.
      def find(handles)
        known = @examples.to_h { |example| [entry_of(example).handle, example] }
        handles.filter_map { |handle| known[handle] || renamed(handle) }
      end

      def order_for(seed, _handles)
        Hooks.rank = nil
        RSpec.configuration.force(order: "rand:#{seed}")
        RSpec.world.ordered_example_groups.flat_map { |group| order_within(group) }
      end

      private

      def entry_of(example)
        @entries[example] ||= begin
          file = file_of(example)
          name = example.metadata[:description].to_s.empty? ? source_name(example) : example.full_description
          steady = "#{file}::#{Real.text(name).gsub(ADDRESS, "0x")}"
          handle = "#{steady} (#{@twins[steady] += 1})"
          Entry.new(handle, name, @twins[[file, name]] += 1, "#{file}:#{defining_lines(example).join(":")}")
        end
      end

      def defining_lines(example)
        groups = example.example_group.parent_groups.map { |group| group.metadata[:line_number] }
        [line_of(example), example.metadata[:line_number], *groups]
      end

      # The only example of the lines that the wanted one had to itself takes over its handle.
      def renamed(handle)
        source = (@sources_wanted ||= Trial.current.plan.sources.to_h)[handle] or return
        example = @examples.find { |candidate| entry_of(candidate).then { _1.sole && _1.source == source } }
        example&.tap { entry_of(_1).handle = handle }
      end

      def order_within(group)
        strategy = group.ordering_strategy
        children = group.children.select { |child| child.descendant_filtered_examples.any? }
        strategy.order(group.filtered_examples).map { |example| entry_of(example).handle } +
          strategy.order(children).flat_map { |child| order_within(child) }
      end

      # A shared example is shown where the spec file includes it.
      def line_of(example)
        metadata = example.metadata
        home = metadata[:rerun_file_path]
        return metadata[:line_number] if metadata[:file_path] == home

        included = metadata[:shared_group_inclusion_backtrace].map { |frame| frame.inclusion_location.to_s }
        line = included.filter_map do |location|
          path, number = Real.text(location).match(/\A(.+?):(\d+)/)&.captures
          number.to_i if path && Project.shown(path) == Project.shown(home)
        end
        line.first || example.example_group.parent_groups.find { _1.file_path == home }&.metadata&.[](:line_number) || 1
      end

      # A generated description depends on the values that the example meets; its source text does not.
      def source_name(example)
        @sources ||= Hash.new { |sources, path| sources[path] = Project.source(path).lines(chomp: true) }
        first, second = @sources[example.metadata[:absolute_file_path]][example.metadata[:line_number] - 1, 2]
        body = first.to_s[/\{(.*)\}/, 1] || second
        "#{Real.text(example.full_description).strip} { #{body.to_s.strip} }"
      end
    end
  end
end
