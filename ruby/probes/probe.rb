# frozen_string_literal: true

require_relative "probe/hooks"
require_relative "probe/sites"
require_relative "probe/standalone"

# What every probe has in common. A probe varies one thing that a test may wrongly take as fixed. It is either
# listing, when it notes the sites that a test reaches and changes nothing, or forcing one variant at some sites.
# A site is a line of the project, as "lib/shop.rb:9".
#
# Probes also run without deflake, in the file that a printed command loads. So they use nothing under Deflake.
class DeflakeProbe
  include Hooks

  # A probe's own faults. Any other error that passes through it is the test's.
  OWN_ERRORS = [NameError, TypeError, ArgumentError, KeyError, FrozenError].freeze
  SITES_KEPT_FROM_OUTSIDE_TESTS = 20

  class << self
    def named(name) = const_get(name.capitalize, false)

    # Inside the block, no probe lists or forces anything in this thread. For a probe's own queries and draws.
    def quietly
      return yield if quiet?

      begin
        QUIET[Thread.current] = true
        yield
      ensure
        QUIET.delete(Thread.current)
      end
    end

    def quiet? = !QUIET.empty? && QUIET.key?(Thread.current)
  end

  QUIET = {}.compare_by_identity

  # What is being forced, with symbols for keys. Nil while listing. Before the first test, it is that test's.
  attr_reader :variant
  # For a variant that `shares`: the other test's `name`, and the shell `command` that runs it as another worker.
  attr_reader :partner
  # While listing, the `file` and `line` of the test's declaration.
  attr_reader :test_place

  def initialize(forcing: nil, seed: 0)
    @listing = forcing.nil?
    @random = Random.new(seed)
    @reached = {}
    @reached_outside = {}
    take(forcing)
    install
  end

  def listing? = @listing
  def in_test? = @in_test

  def start(forcing, test_place = nil)
    take(forcing)
    @test_place = test_place
    @reached = {}
    Hooks.run_due
    @in_test = true
    @own_errors = watch_own_errors unless listing?
    guarded { test_started }
  end

  def stop
    guarded { test_finished }
    @in_test = false
    @own_errors&.disable
  end

  # How the forcing went.
  def finish
    stop
    @report.merge(site: @report[:facts].delete(:site)&.then { Sites.place(_1) })
  end

  def listing
    variants = guarded { quietly { self.variants } }
    { sites: sites.map { Sites.place(_1) }, variants: Array(variants).map { for_the_wire(_1) }, void: @report[:void] }
  end

  # Notes that the test has come to this site, by default the innermost line of the project. True if the probe is to
  # act there.
  def reach(site = nil)
    return false if DeflakeProbe.quiet? || !(in_test? || outside_tests?)

    site ||= self.site or return false
    (in_test? ? @reached : @reached_outside)[site] = true
    !listing? && !variant.nil? && (@forced_sites.nil? || @forced_sites.key?(site))
  end

  # Those that the test has reached so far, in order. The search tries the later ones first.
  def sites = @reached_outside.keys.last(SITES_KEPT_FROM_OUTSIDE_TESTS) | @reached.keys

  def site(frames = Sites::CALLERS.call(1)) = Sites.innermost(frames)
  def site_at(path, line) = Sites.at(path, line)
  def everywhere? = !variant.nil? && @forced_sites.nil?
  def quietly(&) = DeflakeProbe.quietly(&)

  # The probe could not do its work, so this test's result tells nothing.
  def void(reason) = @report[:void] ||= reason.to_s

  # For the summary. Plain data only. A `site` is shown in place of the last one that was forced.
  def fact(**facts) = @report[:facts].merge!(facts)

  # How often chance alone does what the probe has just done. Several calls multiply.
  def odds(chance) = @report[:odds] = (@report[:odds] || 1.0) * chance

  private

  # A variant that `slides` could happen after this site, given these values. The start of the test has no site.
  def step(site, **values)
    return unless tells_steps?

    (@report[:steps] ||= []) << { site: site && Sites.place(site), is_test_side: Sites.test_side?(site), values: }
  end

  # It has, after the latest step.
  def happened = (@report[:step] = @report[:steps].size - 1 if tells_steps?)

  def tells_steps? = variant&.[](:tells_steps)

  # A generator for the listing's own choices, which follows the trial's seed.
  attr_reader :random

  # What a probe may define. `install` runs once, before the test files load, and perhaps before any library has.
  def install = nil
  def test_started = nil
  def test_finished = nil
  # Asked after each test of a listing. docs/code-map.md has the keys that deflake reads.
  def variants = []
  # Whether sites count that are reached while files load and in group hooks. They then count for every later test.
  def outside_tests? = false

  def take(forcing)
    @variant, @partner = forcing&.values_at(:variant, :partner)
    @forced_sites = forcing&.[](:sites)&.to_h { |site| [site, true] }
    @report = { facts: {} }
  end

  def guarded
    yield
  rescue StandardError => e
    void("#{e.class}: #{e.message} (#{e.backtrace&.first})")
    nil
  end

  def watch_own_errors
    TracePoint.new(:raise) do |point|
      error = point.raised_exception
      own = Sites.own?(point.path) && !DeflakeProbe.quiet? && OWN_ERRORS.any? { |type| type === error }
      void("#{error.class} at #{point.path}:#{point.lineno}") if own
    end.tap(&:enable)
  end

  def for_the_wire(variant)
    variant = variant.merge(includes: for_the_wire(variant[:includes])) if variant[:includes]
    variant[:sites] ? variant.merge(sites: variant[:sites].map { Sites.place(_1) }) : variant
  end
end
