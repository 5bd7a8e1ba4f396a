# frozen_string_literal: true

# `deflake ci -j 2`, with recording on, against the runners that it stands in for.
module CiWorkers
  def ci_workers
    Projects.parallel_app(files: 20, tests: 50) do
      two_workers("1,000 Rails tests", %w[ruby bin/rails test], "1000 runs")
    end
    specs = [%w[parallel_rspec -n 2 spec], "1000 examples, 0 failures"]
    Projects.parallel_specs(files: 20, tests: 50) { two_workers("1,000 Rails specs", *specs) }
    Projects.plain_suite(files: 50, tests: 20, body: "sleep 0.01") { two_workers("1,000 specs of 10 ms", *specs) }
    uneven_suite(files: 50, tests: 20) { two_workers("1,000 specs in uneven files", *specs) }
  end

  private

  # A few files take most of the time: the nth slowest takes an nth of the slowest's.
  def uneven_suite(files:, tests:)
    Projects.plain_suite(files:, tests:, body: "sleep 0.0000") do
      (1..files).to_a.shuffle(random: Random.new(1)).each_with_index do |rank, n|
        file = "spec/f#{n}_spec.rb"
        File.write(file, File.read(file).gsub("0.0000", format("%.4f", 0.1 / rank)))
      end
      yield
    end
  end

  def two_workers(work, peer, prints)
    both = [-> { run(Bench::DEFLAKE, "ci", "-j", "2", prints: "1000 tests: 1000 passed") }, -> { run(*peer, prints:) }]
    # The first runs make the databases.
    both.reverse_each(&:call)
    ours, theirs = race(*both, rounds: 9)
    at_most "ci -j 2, #{work}", ours, peer.join(" "), theirs, 1
  end
end
