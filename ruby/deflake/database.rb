# frozen_string_literal: true

%w[store sqlite server postgres mysql drivers children commits fixtures
   turns].each { require_relative "database/#{_1}" }

module Deflake
  # ActiveRecord's databases. Those that hold real data are refused. The tests get a private copy of the others,
  # which is made at the first connection, saved after a warm boot, and put back at the start of each fork.
  module Database
    REFUSED = %w[development staging production].freeze
    LOCK = Thread::Mutex.new

    # Prepended to ActiveRecord's ConnectionHandler. A pool connects only later, so nothing is written yet.
    module Handler
      ruby2_keywords def establish_connection(*) = super.tap { |pool| Database.established(pool) }
    end

    # Prepended to the singleton of ActiveRecord::Migration.
    module Maintenance
      def maintain_test_schema!
        # Loading it makes the databases known, and is slow work that needs no turn.
        ActiveRecord.const_get(:Base) if Turns.needed?
        Turns.take do
          Database.stores.grep(Server).each(&:create) if Turns.needed?
          Children.on_originals { super }
        end
      end
    end

    # Prepended to the singleton of ActiveRecord's DatabaseTasks, which go by name and not through a connection.
    module Tasks
      %i[create drop purge].each do |task|
        define_method(task) { |config, *rest| super(Database.aim_at_copy(config), *rest) }
      end
    end

    @stores = {}

    class << self
      def watch
        Loading.when_defined("ActiveRecord::ConnectionAdapters::ConnectionHandler") { _1.prepend(Handler) }
        Loading.when_defined("ActiveRecord::TestFixtures") { _1.prepend(Fixtures::Hook) }
        Loading.when_defined("ActiveRecord::Tasks::DatabaseTasks") { _1.singleton_class.prepend(Tasks) }
        return unless Deflake.settings.databases[:use] == "copies"

        Loading.when_defined("ActiveRecord::Migration") { _1.singleton_class.prepend(Maintenance) }
        Drivers.watch
      end

      # The first is the primary one.
      def stores = @stores.values

      def store_of(config) = @stores[Store.for(config).key]

      # The other databases of its environment are checked too: Rails may load their schemas without a pool.
      def established(pool)
        return unless pool.respond_to?(:db_config)

        own = pool.db_config
        [own, *ActiveRecord::Base.configurations.configs_for(env_name: own.env_name)].each { |config| meet(config) }
        Real.exit!(0) if Deflake.settings.databases[:use] == "check"
      end

      # For an application that is loaded, and not yet initialized.
      def check_configured
        return unless Real.loaded("ActiveRecord::Railtie") && Rails.application

        configurations = ActiveRecord::DatabaseConfigurations.new(Rails.application.config.database_configuration)
        configurations.configs_for(env_name: Rails.env.to_s).each { |config| meet(config) }
      end

      # The name of the copy, if the block picks a database that has one.
      def redirect(&)
        directly { stores.find(&)&.copy } unless LOCK.owned?
      end

      # Connections that the block makes go where they say.
      def directly(&) = LOCK.owned? ? yield : LOCK.synchronize(&)

      def aim_at_copy(config)
        return config unless config.respond_to?(:configuration_hash)

        meet(config)
        store = store_of(config.configuration_hash)
        copy = redirect { _1.equal?(store) } or return config
        aimed = config.configuration_hash.merge(database: copy)
        ActiveRecord::DatabaseConfigurations::HashConfig.new(config.env_name, config.name, aimed)
      end

      # The end of a warm boot.
      def booted
        Facts.database_pools.each(&:disconnect!)
        directly { stores.each(&:created).each(&:save) }
      end

      def trial_starting(plan)
        directly { stores.each { |store| plan.leftovers == "meet" ? store.keep : put_back(store) } }
      end

      # A database that only a test names may be one that it makes and inspects as a file.
      def tests_starting(plan)
        @tests_started = true
        stores.select(&:missing?).each(&:created).filter_map(&:pool).each(&:disconnect!)
        stores.each { |store| redirect { _1.equal?(store) } }
        reasons = stores.filter_map(&:not_copied)
        Channel.emit(:not_copied, reason: reasons.first) if reasons.any?
        Commits.watch if !Deflake.settings.records_only && stores.any?(&:copied?)
        Fixtures.start(plan)
      end

      def discard_copies = directly { stores.each(&:discard) }

      # Copies on a server would outlast the process.
      def leave
        directly { stores.select(&:own_copy?).each(&:discard) } unless Trial.current&.plan&.leftovers == "leave"
      end

      private

      def meet(config)
        store = Store.for(config.configuration_hash, config.name)
        return if @stores.key?(store.key) || stores.any? { |known| known.copy?(store) }

        mark = directly { Turns.take(store) { store.environment } }
        refuse(store, mark) if REFUSED.include?(mark)
        @stores[store.key] = store
        store.use_copy if Deflake.settings.databases[:use] == "copies" && !@tests_started
      end

      def refuse(store, mark)
        source = Children.variables_naming(store).first&.then { "#{_1} in the environment names it: unset that" }
        stop("refusing to run tests on #{store}: Rails has marked it as a #{mark} database, and tests replace " \
             "rows. #{source || "Give the test environment a database of its own in config/database.yml"}. If it " \
             "really is for tests, run `RAILS_ENV=test bin/rails db:environment:set`")
      end

      def put_back(store)
        store.put_back
      rescue StandardError => e
        stop("cannot put back the rows in deflake's copy of #{store}: #{store.words_of(e)}")
      end

      # No `rescue` or `at_exit` of the project's may go on to the tests.
      def stop(reason)
        Channel.emit(:fatal, reason:)
        Deflake.quit(2)
      end
    end
  end
end
