# frozen_string_literal: true

class DeflakeProbe
  # Tells the project's lines from those of gems and of the probes.
  module Sites
    CALLERS = Kernel.method(:caller_locations)
    IS_FILE = File.method(:file?)
    EXPAND = File.method(:expand_path)
    ROOT = "#{(defined?(Deflake::Project) ? Deflake::Project::ROOT : Dir.pwd).chomp("/")}/".b.freeze
    FOREIGN = %r{\A(?:\.deflake|\.bundle|node_modules|vendor/(?:bundle|cache))/|/\d+\.\d+\.\d+/(?:bundler/)?gems/}n
    TEST_SIDE = %r{(?:\A|/)(?:tests?|specs?)/|_(?:test|spec)\.rb:|(?:\A|/)test_[^/]*\.rb:}
    # In a printed command's file, all parts of a probe have this one path.
    OWN = __FILE__.b.delete_suffix("probe/sites.rb").freeze

    @files = {}

    class << self
      def innermost(frames)
        frames.each do |frame|
          file = file(frame.path)
          return "#{file}:#{frame.lineno}" if file
        end
        nil
      end

      def at(path, line) = file(path)&.then { |file| "#{file}:#{line}" }

      # The path from the root, or nil for a file that is not the project's.
      def file(path) = @files.fetch(path) { @files[path] = path && within_root(path.b) }

      def own?(path) = path.to_s.b.start_with?(OWN)

      def test_side?(site) = TEST_SIDE.match?(site)

      def place(site)
        file, _, line = site.rpartition(":")
        { file:, line: line.to_i }
      end

      private

      def within_root(path)
        path = EXPAND.call(path, ROOT).b
        return unless path.start_with?(ROOT) && IS_FILE.call(path)

        file = path.delete_prefix(ROOT)
        file.force_encoding(Encoding::UTF_8).scrub unless file.match?(FOREIGN)
      end
    end
  end
end
