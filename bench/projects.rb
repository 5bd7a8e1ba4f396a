# frozen_string_literal: true

require "fileutils"
require "tmpdir"

# The projects that are measured. Each is made in a temporary folder, in which the block then runs.
module Projects
  APPS = File.expand_path("../tests/fixtures/apps", __dir__)

  class << self
    def app(name, polluter: true)
      temporary do
        FileUtils.cp_r("#{APPS}/#{name}/.", ".")
        unless polluter
          Dir["{test,spec}/**/*_{test,spec}.rb"].each do |file|
            edit(file, /^.*polluter.*\n/, "\\0    skip\n")
          end
        end
        yield
      end
    end

    # Every model is loaded at boot, so that all of them are watched.
    def large_app(models:, tables:)
      app("rails_minitest", polluter: false) do
        models.times { |n| write("app/models/model#{n}.rb", model(n, n % tables)) }
        created = Array.new(tables) { |n| %(  create_table("table#{n}", force: true) { |t| t.string "name" }\n) }
        edit("db/schema.rb", /^end/, "#{created.join}end")
        edit("test/test_helper.rb", /\z/, "Rails.application.eager_load!\n")
        yield
      end
    end

    # Each test writes to the database, and Rails runs them in two processes.
    def parallel_app(files:, tests:)
      app("rails_minitest") do
        FileUtils.rm(Dir["test/**/*_test.rb"])
        edit("test/test_helper.rb", /fixtures :all/, "parallelize(workers: 2)\n    \\0")
        body = Array.new(tests) { |n| %(test("pays #{n}") { Order.create!(user: users(:ann), cents: 1).pay! }\n) }.join
        files.times do |n|
          write("test/f#{n}_test.rb", %(require "test_helper"\nclass F#{n} < ActiveSupport::TestCase\n#{body}end\n))
        end
        yield
      end
    end

    # The same tests as specs.
    def parallel_specs(files:, tests:)
      app("rails_rspec") do
        FileUtils.rm(Dir["spec/**/*_spec.rb"])
        body = Array.new(tests) { |n| %(it("pays #{n}") { Order.create!(user: users(:ann), cents: 1).pay! }\n) }.join
        files.times { |n| write("spec/f#{n}_spec.rb", %(require "rails_helper"\nRSpec.describe #{n} do\n#{body}end\n)) }
        yield
      end
    end

    # Tests of 10 ms, with a polluter in the file f10 and its victim in f40.
    def slow_suite(files:, tests:)
      plain_suite(files:, tests:, body: "sleep 0.01") do
        write("lib/shop.rb", "module Shop\n  class << self\n    attr_accessor :sale\n  end\nend\n")
        write(".rspec", "--require shop\n")
        edit("spec/f10_spec.rb", /"adds 7" do/, %("polluter" do\n    Shop.sale = true))
        edit("spec/f40_spec.rb", /"adds 7" do/, %("victim" do\n    expect(Shop.sale).to be_nil))
        yield
      end
    end

    def with_victims(count)
      slow_suite(files: 41, tests: 1) do
        write("spec/f10_spec.rb", %(RSpec.describe("Sale") { it("polluter") { Shop.sale = true } }\n))
        (20...(20 + count)).each { |n| edit("spec/f#{n}_spec.rb", /sleep 0.01/, "expect(Shop.sale).to be_nil") }
        yield
      end
    end

    # Four lines a test.
    def plain_suite(files:, tests:, body: "expect(1 + 1).to eq(2)")
      temporary do
        examples = Array.new(tests) { |n| %(  it "adds #{n}" do\n    #{body}\n  end\n\n) }.join
        files.times { |n| write("spec/f#{n}_spec.rb", %(RSpec.describe "File #{n}" do\n#{examples}end\n)) }
        yield
      end
    end

    # Each test creates, queries and updates records, reads the clock and draws a token.
    def sound_models(tests:)
      app("rails_minitest", polluter: false) do
        body = Array.new(tests) { |number| sound_test(number) }.join
        write("test/models/sound_test.rb",
              %(require "test_helper"\nclass SoundTest < ActiveSupport::TestCase\n#{body}end\n))
        yield
      end
    end

    # Each line of lib/queries.rb makes a query, and the test takes the order of one of them as fixed.
    def many_queries(sites:, unordered:)
      app("rails_minitest", polluter: false) do
        FileUtils.rm(Dir["test/models/*"])
        write("lib/queries.rb", (1..sites).map { "def query#{_1} = User.pluck(:id)\n" }.join)
        write("test/models/queries_test.rb", <<~RUBY)
          require "test_helper"
          require "queries"
          class QueriesTest < ActiveSupport::TestCase
            test "lists users" do
              2.times { |n| User.create!(name: "User", email: "user\#{n}@example.com") }
              lists = (1..#{sites}).to_h { |n| [n, send("query\#{n}")] }
              assert_equal lists[#{unordered}].sort, lists[#{unordered}]
            end
          end
        RUBY
        yield
      end
    end

    # Each line of lib/dates.rb reads the clock, and the test takes the dates of two of them as equal.
    def many_reads(sites:, compared:)
      plain_suite(files: 1, tests: 1, body: "expect(dates.values_at(*#{compared}).uniq).to be_one") do
        write("lib/dates.rb", "def dates = [nil, #{Array.new(sites, "Date.today").join(",\n")}]\n")
        write(".rspec", "--require date --require dates\n")
        yield
      end
    end

    private

    def sound_test(number) = <<~RUBY
      test "pays order #{number}" do
        user = User.create!(name: "User #{number}", email: "\#{SecureRandom.hex(8)}@example.com")
        orders = [100, 250].map { |cents| user.orders.create!(cents: cents + #{number}) }
        orders.last.pay!
        assert_equal [orders.last], user.orders.paid.to_a
        assert_equal orders.map(&:id).sort, user.orders.pluck(:id).sort
        assert_operator orders.last.reload.updated_at, :<=, Time.current
      end
    RUBY

    def model(number, table) = <<~RUBY
      class Model#{number} < ApplicationRecord
        self.table_name = "table#{table}"
        STATES = %w[new done].freeze
        validates :name, presence: true
        scope :named, -> { where.not(name: nil) }

        def self.default = @default ||= new
        def label = @label ||= name.upcase
      end
    RUBY

    def temporary(&block) = Dir.mktmpdir { |folder| Dir.chdir(folder) { block.call } }

    def edit(file, pattern, text) = File.write(file, File.read(file).sub(pattern, text))

    def write(file, text)
      FileUtils.mkdir_p(File.dirname(file))
      File.write(file, text)
    end
  end
end
