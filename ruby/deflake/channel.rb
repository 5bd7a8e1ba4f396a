# frozen_string_literal: true

module Deflake
  # Events for the deflake binary, as JSON lines in a file. The file is opened for each one, so a test that closes
  # descriptors cannot cut the channel.
  module Channel
    ESCAPES = (0..31).to_h { |code| [code.chr, format("\\u%04x", code)] }.merge('"' => '\\"', "\\" => "\\\\").freeze

    class << self
      def open(path)
        @path = path
        claim
      end

      # Only one process reports. Those that a test forks keep quiet.
      def claim = @owner = Real.pid

      def emit(event, **fields)
        Real.binwrite(@path, "#{json({ event:, **fields })}\n", mode: "ab") if Real.pid == @owner
      end

      private

      def json(value)
        case value
        when Hash then "{#{value.map { |key, item| %("#{key}":#{json(item)}) }.join(",")}}"
        when Array then "[#{value.map { |item| json(item) }.join(",")}]"
        when nil then "null"
        when true, false, Integer, Float then value.to_s
        else %("#{Real.text(value).gsub(/["\\\x00-\x1f]/, ESCAPES)}")
        end
      end
    end
  end
end
