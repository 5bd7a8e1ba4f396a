# frozen_string_literal: true

class DeflakeProbe
  # From a test's uses to its variants: how another test could disturb it, and how it could disturb another.
  class Offers
    Use = Struct.new(:kind, :name, :site, :time) do
      def reads? = %i[look read].include?(kind)
      def changes? = %i[write remove].include?(kind)
    end

    MOST_NAMES = 150
    # A partner that needs longer than this to get to its cleaning would outlast a hold.
    SLOW = 0.1

    # The names under which a use is seen: its own, those of the folders around it, and its folder's entries.
    def self.names(kind, name)
      parts = name.split("/")
      around = parts.size.downto(1).map { |count| parts.first(count).join("/") }
      %i[look read].include?(kind) || parts.size == 1 ? around : around | [name.sub(%r{[^/]*\z}, "*")]
    end

    # Whether another worker's change would now spoil what the test has made. `before` are its earlier kinds of use.
    def self.exposed?(at, kind, before)
      if at == "read"
        %i[look
           read].include?(kind) && before.include?(:write)
      else
        kind == :write && before.intersect?(%i[make
                                               write])
      end
    end

    def initialize(uses, borrowing)
      @uses = uses
      @borrowing = borrowing
      @by_name = {}
      uses.each { |use| Offers.names(use.kind, use.name).each { |name| (@by_name[name] ||= []) << use } }
    end

    def variants = as_victim + as_partner

    private

    def as_victim
      names = @by_name.reject { |name, uses| borrows?(uses) || (name.end_with?("/*") && uses.none?(&:reads?)) }
      likeliest = names.min_by(MOST_NAMES) { |name, uses| [uses.any?(&:changes?) ? 0 : 1, name.size] }
      likeliest.flat_map do |name, uses|
        [interrupted(uses), { name: "occupied", sites: [uses.first.site] }].compact.map do |variant|
          { **variant, shares: name, control: { **variant.except(:sites), shares: name, idle: true } }
        end
      end
    end

    def interrupted(uses)
      %w[read write].each do |at|
        before = []
        exposed = uses.find { |use| Offers.exposed?(at, use.kind, before).tap { before |= [use.kind] } }
        return { name: "interrupted", at:, sites: [exposed.site] } if exposed
      end
      nil
    end

    # Two tests that borrowed one file at once could lose it.
    def borrows?(uses) = uses.any? { |use| @borrowing.borrowed?(use.name) }

    def as_partner
      changed = @uses.select(&:changes?).map(&:name).uniq
      outermost = changed.reject { |name| Offers.names(:read, name).drop(1).intersect?(changed) }
      entries = outermost.flat_map { |name| Offers.names(:write, name).grep(%r{/\*\z}) }
      (outermost | entries).first(MOST_NAMES).flat_map do |name|
        pauses(@by_name[name]).map { |kind, pause| { name: kind, shares: name, pause:, passive: true } }
      end
    end

    def pauses(uses)
      writes = uses.select { |use| use.kind == :write }
      cleaning = uses.drop_while { |use| use.kind != :write }.find { |use| use.kind == :remove }
      [["interrupted", "before use"], (if cleaning && cleaning.time - uses.first.time > SLOW
                                         ["interrupted", "before cleaning"]
                                       end),
       ["occupied", writes.size == 1 && !uses.first.name.start_with?("port") ? "before cleaning" : "after writing"],
       (["occupied", "before cleaning"] if writes.size > 1)].compact
    end
  end
end
