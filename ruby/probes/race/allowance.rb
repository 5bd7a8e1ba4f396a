# frozen_string_literal: true

class DeflakeProbe
  # How long threads, requests and timers may be held: less than any sound test waits. All holds draw on one
  # allowance, so that a chain of them cannot add up. A test's bare `sleep` waits for nothing, and uses none of it.
  class Allowance
    SECONDS = 0.5
    MOST_OVERSLEEP = 2.0
    SLEEP = Kernel.method(:sleep)
    CLOCK = Process.method(:clock_gettime)

    def self.now = CLOCK.call(Process::CLOCK_MONOTONIC)

    def self.capybaras_wait
      capybara = Hooks.loaded("Capybara")
      capybara.default_max_wait_time if capybara.respond_to?(:default_max_wait_time)
    end

    # When the test's thread began the `sleep` that it is in, or nil.
    attr_reader :asleep_since

    # Made in the test's thread. A bare sleep is drawn out until the block is true: on a busy machine too, only what
    # is held is then late.
    def initialize(&caught_up)
      @caught_up = caught_up
      @oversleep = MOST_OVERSLEEP
      @holds = []
      @slept = Hash.new(0)
      renew
      @sleeps = TracePoint.new(:c_call, :c_return) do |point|
        next unless point.method_id == :sleep && point.defined_class != Thread::Mutex

        point.event == :c_call ? fall_asleep(Sites.at(point.path, point.lineno)) : wake
      end
      @sleeps.enable(target_thread: Thread.current)
    end

    def renew
      count_time
      @spent = 0.0
      @excused = Hash.new(0.0)
    end

    # Yields again and again, until the block returns true or the time is used up.
    def hold(seconds = SECONDS)
      count_time
      @holds << (own = [0.0])
      nil until count_time || @closed || [@spent, own[0]].max >= limit(seconds) || yield
    ensure
      @holds.reject! { _1.equal?(own) }
    end

    def close
      @closed = true
      @sleeps.disable
    end

    def holding? = !@holds.empty?

    # A hold outlasted what seemed a bare sleep, and was one round of a slow poll.
    def overdrawn? = @overdrawn

    private

    def limit(seconds) = [seconds, SECONDS, (Allowance.capybaras_wait || Float::INFINITY) / 2.0].min

    def fall_asleep(site)
      count_time
      @asleep_since = @counted
      return unless Sites.test_side?(site)
      return @bare = site if (@slept[site] += 1) == 1

      owed = @excused.delete(site) or return
      @overdrawn = true if (@spent += owed) > SECONDS * 1.5
    end

    def wake
      oversleep if @bare
      count_time
      @asleep_since = @bare = nil
    end

    def oversleep
      limit = Allowance.now + @oversleep
      SLEEP.call(0.002) until @caught_up.call || Allowance.now > limit
      @oversleep = limit - Allowance.now
    end

    def count_time
      last = @counted
      passed = (@counted = Allowance.now) - (last || @counted)
      return if @holds.empty?

      if (site = @bare) then @excused[site] += passed
      else
        @spent += passed
        @holds.each { |hold| hold[0] += passed }
      end
      nil
    end
  end
end
