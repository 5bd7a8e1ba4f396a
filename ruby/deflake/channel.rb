# frozen_string_literal: true

module Deflake
  # Events for the deflake binary, as JSON lines in a file. Unless it is kept open, the file is opened for each one,
  # so a test that closes descriptors cannot cut the channel.
  module Channel
    WRITE = IO.instance_method(:write)

    class << self
      def open(path)
        @path = path
        claim
      end

      # This spares each test two openings. If a test closes it, each event opens it again.
      def keep_open = @file = File.new(@path, "ab").tap { _1.sync = true }

      # Only one process reports. Those that a test forks keep quiet.
      def claim = @owner = Real.pid

      def emit(event, **fields)
        write("#{Messages.event(event, fields)}\n") if Real.pid == @owner
      end

      private

      def write(line)
        @file ? WRITE.bind_call(@file, line) : Real.binwrite(@path, line, mode: "ab")
      rescue IOError, Errno::EBADF
        raise unless @file

        @file = nil
        retry
      end
    end
  end
end
