# frozen_string_literal: true

module Deflake
  # Compiles, in a warm worker, the files that its forks keep loading. Nothing of them runs until a fork requires
  # them, so unlike preloading this hides no missing `require`.
  module CodeCache
    @loads = Hash.new(0)
    @compiled = {}

    class << self
      # Bootsnap does the same by the same hook, and compiled code is not measured for coverage.
      def start(list)
        compiler = Real.loaded("RubyVM::InstructionSequence")
        return if compiler.nil? || compiler.respond_to?(:load_iseq) || Real.loaded("Coverage")

        @list = list
        @compiler = compiler
        compiler.define_singleton_method(:load_iseq) { |path| CodeCache.take(path) }
      end

      # In a fork. Nil lets Ruby compile the file itself.
      def take(path)
        stamp, code = @compiled.delete(path)
        return code if code && stamp == stamp_of(path) && !Real.loaded("Coverage")

        Real.binwrite(@list, "#{path.b}\0", mode: "ab")
        nil
      rescue SystemCallError
        nil
      end

      # In the worker, between forks. A file that only one trial has needed may never be needed again.
      def learn
        return unless @list && Real.exist?(@list)

        paths = Real.binread(@list).force_encoding(Encoding.find("filesystem")).split("\0").uniq
        Real.delete(@list)
        paths.each { |path| compile(path) if (@loads[path] += 1) > 1 }
      end

      private

      def compile(path)
        @compiled[path] = [stamp_of(path), Real.silently { @compiler.compile_file(path) }]
      rescue ScriptError, StandardError
        @compiled.delete(path)
      end

      def stamp_of(path) = Real.stat(path).then { |file| [file.ctime, file.size, file.ino] }
    end
  end
end
