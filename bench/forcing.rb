# frozen_string_literal: true

# What the probes cost: on tests that are sound, and from a known failure to its site.
module Forcing
  RUNS = 20
  MOST_TRIALS = 30

  def probes
    Projects.sound_models(tests: 50) do
      job = ->(*more) { -> { run(Bench::DEFLAKE, "test/models/sound_test.rb", "--leaks", "off", *more) } }
      job.call("-n", "1").call
      one, many, probed = race(job.call("-n", "1"), job.call("-n", (RUNS + 1).to_s),
                               job.call("-n", "1", "--probe", "all"), rounds: 1)
      at_most "--probe all, 50 sound Rails model tests", probed - one, "one warm run", (many - one) / RUNS, 100
    end
  end

  def site
    query_site
    clock_sites
  end

  private

  def query_site
    Projects.many_queries(sites: 200, unordered: 137) do
      output, = Open3.capture2e(Bench::DEFLAKE, "test", "-n", "1", "--leaks", "off", "--probe", "unordered")
      abort "the site was not found:\n#{output}" unless output.b.include?("lib/queries.rb:137")
      trials = output.b[/(\d+) experiments/, 1].to_i
      show_trials "one query among 200, listed, found and confirmed", trials
    end
  end

  def clock_sites
    Projects.many_reads(sites: 200, compared: [41, 138]) do
      output = Open3.capture2e(Bench::DEFLAKE, "spec", "-n", "1", "--leaks", "off", "--probe", "clock", "-v").first.b
      abort "the sites were not found:\n#{output}" unless output.match?(/dates.rb:41 reads.*dates.rb:138 does/)
      search, proof = [/\] probing \(clock\) \w/, /\] (?:confirming|checking) /].map { output.scan(_1).size }
      show_trials "two reads of the clock among 200, from the failure (#{proof} more confirm them)", search
    end
  end

  def show_trials(work, trials)
    puts "#{trials <= MOST_TRIALS ? "met   " : "MISSED"} #{work}: #{trials} trials (goal: #{MOST_TRIALS})"
  end
end
