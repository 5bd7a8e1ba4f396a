# frozen_string_literal: true

# Starts Ruby's clock at another moment, from which it runs on:
#
#   DEFLAKE_CLOCK=2028-02-29T12:00:00 TZ=UTC RUBYOPT=-r./.deflake/clock.rb rspec
#
# The time is local to TZ. Only Ruby's clock moves: a database's or the file system's does not.
module DeflakeClock
  REAL = Process.method(:clock_gettime)
  MOMENT = Time.local(*ENV.fetch("DEFLAKE_CLOCK").scan(/[\d.]+/).map(&:to_r)).to_r
  ROOT = "#{Dir.pwd}/".b.freeze
  UNITS = { second: 1, millisecond: 10**3, microsecond: 10**6, nanosecond: 10**9 }.freeze
  FLOAT_UNITS = { float_second: 1, float_millisecond: 10**3, float_microsecond: 10**6 }.freeze

  class << self
    def seconds
      rewind(waiting: false) if @waiting && read_by_project?
      real + @offset
    end

    # A moment with a fraction is there to be passed during a test, so it waits for the project's first look.
    def rewind(waiting: MOMENT.denominator > 1)
      @offset = MOMENT - real if @offset.nil? || MOMENT.denominator > 1
      @waiting = waiting
    end

    def real = Rational(REAL.call(Process::CLOCK_REALTIME, :nanosecond), 10**9)

    def read_by_project?
      paths = caller_locations(2, 8).map { |frame| frame.absolute_path.to_s.b }
      paths.any? { |path| path.start_with?(ROOT) && !path.delete_prefix(ROOT).start_with?(".", "vendor/") }
    end

    # Under Timecop it is the real clock that is replaced, so that a frozen one stays frozen.
    def replace(owner, name, &)
      saved = :"#{name}_without_mock_#{owner == Time ? "time" : "date"}"
      name = saved if owner.respond_to?(saved)
      verbose = $VERBOSE
      $VERBOSE = nil
      owner.define_singleton_method(name, &)
    ensure
      $VERBOSE = verbose
    end

    def move_time
      new = Class.instance_method(:new)
      replace(Time, :now) { |**options| at(DeflakeClock.seconds, **options) }
      replace(Time, :new) do |*parts, **options|
        parts.empty? ? at(DeflakeClock.seconds, **options) : new.bind_call(self, *parts, **options)
      end
      replace(Process, :clock_gettime) do |clock, unit = :float_second|
        next REAL.call(clock, unit) unless clock == Process::CLOCK_REALTIME

        UNITS.key?(unit) ? (DeflakeClock.seconds * UNITS[unit]).floor : (DeflakeClock.seconds * FLOAT_UNITS[unit]).to_f
      end
    end

    def move_dates
      replace(Date, :today) { |*| Time.at(DeflakeClock.seconds).then { |now| civil(now.year, now.month, now.day) } }
      replace(DateTime, :now) do |*|
        now = Time.at(DeflakeClock.seconds)
        civil(now.year, now.month, now.day, now.hour, now.min, now.sec + now.subsec, Rational(now.utc_offset, 86_400))
      end
    end

    def dates_loaded? = Object.const_defined?(:DateTime) && !Object.autoload?(:DateTime)
  end

  rewind
  move_time
  # Requiring `date` here would hide a missing `require`.
  if dates_loaded?
    move_dates
  else
    TracePoint.new(:end) do |point|
      next unless point.path.end_with?("/date.rb") && dates_loaded?

      point.disable
      move_dates
    end.enable
  end
end
