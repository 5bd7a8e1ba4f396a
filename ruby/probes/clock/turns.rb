# frozen_string_literal: true

class DeflakeProbe
  class Clock < DeflakeProbe
    # The reads after which a day or a second is made to turn. Each costs a run of the test, so not all can be tried.
    class Turns
      # The assertions come last.
      LATEST = 8
      # Of the reads before those, a test under suspicion gets so many, and any other test every eighth of these.
      EARLIER = 32
      STRIDE = 8

      # `reads` has the site of each read, and the first and the last at a site count.
      # `zones` are TZInfo's, or nil for the process's own.
      def initialize(reads, zones)
        @reads = reads.tally.flat_map { |site, count| [[site, 1], [site, [count, POLLING].min]] }.uniq
        @zones = zones
      end

      def latest = after(@reads.last(LATEST))

      def earlier
        reads = spread(@reads[0...-LATEST], EARLIER)
        few = reads.each_slice(STRIDE).map(&:first)
        after(few) + after(reads - few).map { _1.merge(tried_on: "suspect") }
      end

      private

      def spread(reads, most) = reads.size <= most ? reads : Array.new(most) { reads[_1 * reads.size / most] }

      def after(reads)
        @zones.product(reads).map do |zone, (site, read)|
          day = turn(site, name: "a day turns", read:, zone: zone&.identifier)
          zone ? day : day.merge(includes: turn(site, name: "a second turns", read:))
        end
      end

      # The control turns nothing, and is otherwise the same.
      def turn(site, **values)
        { **values.compact, sites: [site], slides: true, control: { **values.compact, early: true } }
      end
    end
  end
end
