# frozen_string_literal: true

module Deflake
  # Follows what Ruby loads: the project's files, the modules that they open, and libraries to hook into.
  module Loading
    @files = []
    @scripts = []
    @code = []
    @on_code = []
    @modules = {}.compare_by_identity
    @awaited = {}

    class << self
      # The project's files, in the order that they were loaded.
      attr_reader :files
      # The whole path of every file, a gem's too, in the order that they began to load.
      attr_reader :scripts
      # Each module that the project opens, with the files that do so.
      attr_reader :modules
      attr_writer :on_file, :on_module

      # Without `project`, only for `when_defined`.
      def watch(project: true)
        return TracePoint.new(:end) { |point| announce(point.self) }.enable unless project

        TracePoint.new(:script_compiled) do |point|
          compiled(point.instruction_sequence, point.eval_script)
        end.enable
        TracePoint.new(:end) { |point| closed(point.self, point.path) }.enable
      end

      # Yields the module now if it is loaded, and otherwise when its body first ends.
      def when_defined(name, &block)
        found = Real.loaded(name)
        found ? yield(found) : (@awaited[name] ||= []) << block
      end

      # Yields the compiled form of each of the project's files and of each string that it evaluates, past and future.
      def each_code(&block)
        @code.each(&block)
        @on_code << block
      end

      # Whether the file was loaded since state was last looked at.
      def recent?(file) = @files.drop(@looked_at || 0).include?(file)

      # Every file that has been loaded, but for those of this runtime.
      def everything
        runtime = Real.text(Real.expand_path("..", __dir__))
        @files | $LOADED_FEATURES.map { Real.text(_1) }.select { _1.start_with?("/") && !_1.start_with?(runtime) }
      end

      def look = @looked_at = @files.size

      def adopt(mod, file)
        files = (@modules[mod] ||= [])
        return if files.include?(file)

        files << file
        @on_module&.call(mod)
      end

      private

      def compiled(code, evaluated)
        @scripts << code.path unless evaluated
        file = Project.relative(code.path) or return
        @code << code
        @on_code.each { |listener| listener.call(code) }
        return if evaluated

        @files << file
        @on_file&.call(file, code)
      end

      def closed(mod, path)
        file = announce(mod) && Project.relative(path)
        adopt(mod, file) if file
      end

      # Returns its name, if it has one.
      def announce(mod)
        name = Real::NAME_OF.bind_call(mod)
        @awaited.delete(name)&.each { |block| block.call(mod) }
        name
      end
    end
  end
end
