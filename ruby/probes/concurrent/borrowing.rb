# frozen_string_literal: true

class DeflakeProbe
  # The user's files that a test changes and may mean to put back, which another worker could make it lose.
  class Borrowing
    EXIST = File.method(:exist?)
    DISPOSABLE = %r{\Apath /?(?:tmp|log)/}

    def initialize
      @was_read_first = {}
      @names = Hash.new { |names, kind| names[kind] = {} }
    end

    # Before the use happens.
    def note(kind, name)
      return if kind == :look || !name.start_with?("path ")

      @was_read_first.fetch(name) { @was_read_first[name] = kind == :read && exist?(name) }
      @names[kind][name] = true
    end

    def borrowed?(name) = @was_read_first[name] && (@names[:write].key?(name) || @names[:remove].key?(name))

    # Another worker could write through its link, or remove the only copy of what it has borrowed.
    def must_run_alone?
      return true if @names[:link].any?

      @was_read_first.keys.grep_v(DISPOSABLE).any? { borrowed?(_1) } && !@names[:write].keys.all? { borrowed?(_1) }
    end

    private

    def exist?(name) = EXIST.call(Uses::EXPAND.call(name.delete_prefix("path "), Sites::ROOT))
  end
end
