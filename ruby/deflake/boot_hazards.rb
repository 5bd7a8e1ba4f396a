# frozen_string_literal: true

module Deflake
  # Finds out whether a boot is safe to share among forks. A value that is fixed at boot would be the same in every
  # run, and so hide a flake; a thread or an in-memory database would be lost, and so fake one.
  class BootHazards
    VOLATILE = {
      "reads the clock" => /\b(?:Time(?:\.zone)?\.(?:now|current|today)|Date(?:Time)?\.(?:now|today|current|tomorrow|
                            yesterday)|Time\.new(?![(\s]*[\w"'*])|clock_gettime)\b|\.(?:ago|from_now)\b/x,
      "draws a random value" => /\bSecureRandom\.|\bRandom\.(?:new|new_seed|urandom)\b/,
      "reads the process id" => /\$\$|\bProcess\.pid\b|\$(?:PID|PROCESS_ID)\b/,
      "makes a temporary file" => /\bmktmpdir\b|\bTempfile\.(?:new|create|open)\b/
    }.freeze
    ANY_VOLATILE = Regexp.union(VOLATILE.values)
    # What follows one of these on its line does not run with the line.
    DEFERRED = /(?<!#)\{\s*(?!\w+:|["':])|\bdo\b|\bdef\b|#(?!\{)/

    attr_reader :seed

    def initialize
      @found = []
      @traces = []
    end

    # The reasons not to fork, after the block has booted.
    def during(&)
      Loading.on_file = method(:watch_lines)
      srand
      fresh = Random.seed
      yield
      @seed = Random.seed unless Random.seed == fresh
      [*@found, drawn, *threads, *open_files, memory_database].compact.uniq
    ensure
      Loading.on_file = nil
      @traces.each(&:disable)
    end

    private

    def watch_lines(file, code)
      source = Project.source(file)
      return unless source.match?(ANY_VOLATILE)

      lines = source.lines
      trace = TracePoint.new(:line, :call, :b_call) do |point|
        point.event == :line ? examine(file, lines, point.lineno) : examine_body(file, lines, point.lineno)
      end
      trace.enable(target: code)
      @traces << trace
    rescue ArgumentError
      nil # A file with no statement has no line to trace.
    end

    # Ruby announces only the first line of a statement, so a literal's later lines are read too.
    def examine(file, lines, first)
      (first..lines.size).each do |number|
        line = lines[number - 1]
        note_acts(file, number, line.split(DEFERRED, 2).first)
        break unless line.match?(/(?:[,(\[=+\\]|[=(,]\s*\{)\s*\z/)
      end
    end

    # A block or a method that is written on one line, and has now been called.
    def examine_body(file, lines, number)
      line = lines[number - 1].sub(/#(?!\{).*/, "")
      note_acts(file, number, line.split(DEFERRED, 3)[1])
    end

    def note_acts(file, number, code)
      VOLATILE.each { |act, pattern| @found << "#{file}:#{number} #{act} at boot" if code&.match?(pattern) }
    end

    def drawn
      untouched = Random.new(Random.seed)
      same = %i[state left].all? { |part| Random.send(part) == untouched.send(part) }
      "a random number is drawn at boot" unless same
    end

    def threads
      Leaks::Threads.started_by_project.values.map { |place| "#{place} starts a thread at boot, which a fork loses" }
    end

    # Forks share an open file's position.
    def open_files
      ObjectSpace.each_object(File).filter_map do |file|
        path = !file.closed? && Project.relative(file.path)
        "#{path} is left open at boot" if path && !path.end_with?(".log") && !path.start_with?("log/")
      rescue IOError
        nil
      end
    end

    def memory_database
      "the database is in memory, and a fork would find it empty" if Facts.memory_database?
    end
  end
end
