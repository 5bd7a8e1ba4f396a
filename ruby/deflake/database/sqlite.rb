# frozen_string_literal: true

module Deflake
  module Database
    # A SQLite file. Its copies lie in the process's folder, and go with it.
    class Sqlite < Store
      SIDE_FILES = %w[-wal -shm -journal].freeze
      # The time that a copy is given when it is put back. Any write replaces it.
      UNTOUCHED = 1.5
      BUSY_MILLISECONDS = 10_000

      def self.path_of(name, base) = Real.expand_path(Real.text(name).sub(/\Afile:([^?]*).*/m, '\1'), base)

      def original
        @original ||= Sqlite.path_of(config[:database], Real.loaded("Rails::Application") ? Rails.root.to_s : Real.pwd)
      end

      def key = [Sqlite, original]

      def environment = (read_mark if exist?)

      # The file that the tests use.
      def path = @copy || original

      def url = "sqlite3:#{@copy.b.gsub(%r{[^\w/.-]}n) { |byte| format("%%%02X", byte.ord) }}"

      def named_by?(url) = url.start_with?("sqlite") && url[/[^?]*/].end_with?(original[%r{[^/]*\z}])

      def aim_url(_url) = url

      # Only the part below the root is replaced, which needs no quoting.
      def aim_command(words)
        from, to = [original, @copy].map { |path| path.delete_prefix(Project::PREFIX) }
        words.map { |word| String === word ? word.gsub(/(?<![\w.-])#{Regexp.escape(from)}(?![\w.-])/) { to } : word }
      end

      def put_back
        @stamp = stamp
        @saved ? super : discard
      end

      def keep = @stamp = stamp

      def discard
        remove(["", *SIDE_FILES]) if @copy
        @copy = nil
      end

      private

      def exist? = Real.file?(original)

      # A project that deletes or replaces the file itself means its tests to see that.
      def ensure_copy
        return @copy if @copy && @stamp == stamp

        inherited = @copy.nil? && inherits_copy?
        @copy = "#{folder}/#{digest(original)}.sqlite3"
        copy_original unless inherited && Real.file?(@copy)
        @stamp = stamp
        @copy
      end

      def stamp = (Real.stat(original).then { [_1.ino, _1.size, _1.mtime] } if Real.file?(original))

      # SQLite's own backup has what a write-ahead log holds, and waits for a writer.
      def copy_original
        remove(["", *SIDE_FILES])
        return unless Real.file?(original)

        with_file(original) do |source|
          with_file(@copy) do |target|
            target.execute("PRAGMA synchronous = OFF") # The copy need not outlast a power cut.
            backup = SQLite3::Backup.new(target, "main", source, "main")
            status = backup.step(-1)
            backup.finish
            raise "SQLite's backup ended with code #{status}" unless status == SQLite3::Constants::ErrorCode::DONE
          end
        end
      end

      def save_copy
        connect(@copy) { |query| query.call("PRAGMA wal_checkpoint(TRUNCATE)") }
        IO.copy_stream(@copy, "#{@copy}.saved")
        File.utime(UNTOUCHED, UNTOUCHED, @copy)
      end

      def restore_copy
        remove(SIDE_FILES)
        return if Real.file?(@copy) && Real.stat(@copy).mtime.to_f <= UNTOUCHED

        IO.copy_stream("#{@copy}.saved", @copy)
        File.utime(UNTOUCHED, UNTOUCHED, @copy)
      end

      def remove(endings) = endings.each { |ending| Real.delete(@copy + ending) if Real.exist?(@copy + ending) }

      def tables(query)
        query.call("SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'sqlite_sequence'").flatten
      end

      def connect(path) = with_file(path) { |database| yield database.method(:execute) }

      def with_file(path)
        require "sqlite3"
        database = SQLite3::Database.new(path)
        database.busy_timeout = BUSY_MILLISECONDS
        yield database
      ensure
        database&.close
      end
    end
  end
end
