# frozen_string_literal: true

require_relative "clock/foreign_clocks"
require_relative "clock/moments"
require_relative "clock/readers"
require_relative "clock/turns"

class DeflakeProbe
  # Moves Ruby's clock to another moment and zone, or lets a second or a day turn right after one read.
  # A test that has frozen the time never comes down to this clock, and so keeps what it chose.
  class Clock < DeflakeProbe
    include ForeignClocks
    include Readers

    # Until the turn, the clock runs this much slower, as it does for a faster machine. So no time is added.
    SLOWDOWN = 1000
    LEAD = Rational(1, 100)
    # The last read before the turn has the fraction .9999996, which a database rounds up.
    LAST_INSTANT = Rational(4, 10**7)
    # So many reads at one site are a loop that waits for time to pass.
    POLLING = 100

    # The time for a read at this site, in seconds.
    def read(site)
      forced = site && reach(site)
      count = site && @counts ? count_read(site) : 0
      return turning(count, forced) if @turn

      @reads << site if site && listing? && in_test?
      forced || everywhere? || @turned ? real + @offset : real
    end

    private

    # Finding the site is most of the cost of a read.
    def site_matters? = listing? || @turn || tells_steps? || !(everywhere? || @turned)

    def test_finished = @turn = @turned = @counts = nil
    def outside_tests? = true

    def install
      @offset = 0
      @reads = []
      go_to(variant) if variant&.key?(:time)
      replace_readers
      watch_foreign_clocks if listing?
    end

    def test_started
      @reads = []
      @foreign_clock = nil
      return if listing?

      variant.key?(:time) ? go_to(variant) : await_turn
    end

    def variants
      return [] if @foreign_clock

      moments = Moments.new(Readers::AT.call(real), application_zone)
      return moments.cures if sites.empty?

      turns = Turns.new(@reads, [nil, application_zone].uniq { Moments.next_midnight(real, _1) })
      turns.latest + moments.all + turns.earlier
    end

    def application_zone
      zone = Time.zone if Time.respond_to?(:zone)
      zone.tzinfo if zone.respond_to?(:tzinfo)
    end

    # The clock runs on from there, through all tests of the process.
    def go_to(moment)
      return if @moment == moment

      @moment = moment
      ENV["TZ"] = moment[:zone] if moment[:zone]
      @offset = Readers::LOCAL.call(*moment[:time].scan(/\d+/).map(&:to_i)).to_r - real
    end

    def await_turn
      now = real
      zone = variant[:zone] && loaded("TZInfo::Timezone")&.get(variant[:zone])
      @turn = variant[:name] == "a day turns" ? quietly { Moments.next_midnight(now, zone) } : (now + LEAD).ceil
      @turn += variant[:name] == "a day turns" ? LEAD - 3600 : LEAD if variant[:early]
      @since = real
      @counts = Hash.new(0)
      step(nil, read: 0)
      turn_now if variant[:read].zero?
    end

    def count_read(site) = (@counts[site] += 1).tap { |read| step(site, read:) }

    def turning(count, forced)
      slow = @turn - LEAD + ((real - @since) / SLOWDOWN)
      return slow unless (forced && count >= variant[:read]) || count > POLLING || slow >= @turn - LAST_INSTANT

      (@turn - LAST_INSTANT).tap { turn_now }
    end

    def turn_now
      @offset = @turn - real
      @turn = nil
      @turned = true
      happened
    end
  end
end
