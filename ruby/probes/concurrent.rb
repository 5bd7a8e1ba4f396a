# frozen_string_literal: true

require_relative "probe"
require_relative "concurrent/uses"
require_relative "concurrent/borrowing"
require_relative "concurrent/offers"
require_relative "concurrent/meeting"

class DeflakeProbe
  # Runs a partner beside the test, as another worker. Both use the thing that the variant `shares`. The partner
  # starts first, and pauses: "before use", "after writing" or "before cleaning". Then the test starts.
  #
  #   "interrupted"  The test is held at its site, for half a second at most, while the partner runs on.
  #   "occupied"     The partner stays where it is while the test uses the thing.
  #   idle: true     For comparison: the same boot and the same hold, but the partner's test runs only afterwards.
  class Concurrent < DeflakeProbe
    include Uses

    HOLD = 0.5
    # For the partner's boot, and for either test.
    PATIENCE = 180
    # For a test that waits for its partner in a way that is not seen here.
    LONGEST_PAUSE = 20
    MOST_USES = 2000
    # A test may borrow such a file, but reading it is no reason for a pairing.
    CODE = /\Apath .*\.(?:rb|so)\z/m

    class << self
      attr_accessor :installed

      # In the partner's process. A printed command's file has brought the same variant already.
      def attend(variant) = installed || Standalone.force(probe: "concurrent", variant:)
    end

    private

    def install
      Concurrent.installed = true
      @invitation = variant&.[](:is_partner) ? Meeting.at(variant[:meeting]) : Meeting.invited
      @unshared = {}
      watch_uses
      wrap(File, :flock) { |_, _, call| quietly { @meeting&.say("waiting") }.then { call.call } }
    end

    def test_started
      @uses = []
      @borrowing = Borrowing.new
      @kinds = []
      @met = false
      quietly { @invitation ? join : invite } if variant
    end

    def test_finished
      quietly { @invitation ? leave : dismiss } if variant
    end

    def variants = @borrowing.must_run_alone? ? [] : Offers.new(@uses, @borrowing).variants

    def use(kind, *names, &call)
      return call.call if !in_test? || DeflakeProbe.quiet?

      names.compact.each { |name| note(kind, name) } if listing?
      return call.call unless variant && names.compact.any? { shared?(kind, _1) }

      @invitation ? use_as_partner(kind, &call) : use_as_test(kind, &call)
    end

    def shared?(kind, name) = !name.match?(CODE) && Offers.names(kind, name).include?(variant[:shares])

    # FileUtils looks around on its own account.
    def own_site(kind)
      frames = Sites::CALLERS.call(1).reject { |frame| Sites.own?(frame.path) }
      site(frames) unless kind == :look && frames.first&.path&.end_with?("/fileutils.rb")
    end

    def note(kind, name)
      @borrowing.note(kind, name)
      return if name.match?(CODE) || @uses.size >= MOST_USES || !(line = own_site(kind))

      reach(line)
      @uses << Offers::Use.new(kind, name, line, Meeting.now)
    end

    def invite
      return void("each worker has its own #{variant[:shares]}") if @unshared[variant[:shares]]

      @meeting = variant[:meeting] ? Meeting.at(variant[:meeting]) : Meeting.open
      @meeting.say("databases", databases.join("\n"))
      variant[:meeting] ? @meeting.say("wanted") : start_partner
      case @meeting.await("paused", "ended", seconds: PATIENCE)
      when "paused" then void("both workers use one database") if one_database?(@meeting.text("paused"))
      when "ended" then void(@unshared[variant[:shares]] = "the other worker did not use #{variant[:shares]}")
      else void("the other worker did not start in time")
      end
    end

    # For a printed command. In its own trials, deflake keeps a second worker.
    def start_partner
      @meeting.invite(partner[:command], "require #{__FILE__.b.dump}\nDeflakeProbe::Concurrent.attend(#{variant})\n")
    end

    def use_as_test(kind)
      line = !@met && @meeting && own_site(kind)
      if line && (variant[:name] == "occupied" || Offers.exposed?(variant[:at], kind, @kinds)) && reach(line)
        @met = true
        quietly { variant[:name] == "interrupted" ? hold : @meeting.say("waiting") }
      end
      @kinds |= [kind]
      yield
    end

    def hold
      @meeting.say("go") unless variant[:idle]
      @meeting.await("finished", "ended", seconds: HOLD)
    end

    def dismiss
      meeting = @meeting or return
      @meeting = nil
      meeting.say("go")
      void("the other worker did not end in time") unless meeting.await("ended", seconds: PATIENCE)
      meeting.close unless variant[:meeting]
    end

    def join
      @invitation.keep_to_this_process
      rails_hooks(:after_fork_hooks, all: one_database?(@invitation.text("databases")))
      give_up if one_database?(@invitation.text("databases"))
      pause if variant[:idle]
    end

    def give_up
      @invitation.say("paused", databases.join("\n"))
      exit!(0)
    end

    def use_as_partner(kind)
      cleans = kind == :remove && @kinds.include?(:write)
      pause if variant[:pause] == "before use" || (variant[:pause] == "before cleaning" && cleans)
      @kinds |= [kind]
      yield.tap { pause if variant[:pause] == "after writing" && kind == :write }
    end

    def leave
      pause if variant[:name] == "occupied" && @kinds.any?
      @invitation.say("finished")
      rails_hooks(:run_cleanup_hooks)
    end

    def pause
      return if @met

      @met = true
      quietly { @invitation.say("paused", databases.join("\n")) }
      return @invitation.await("go", seconds: PATIENCE) if variant[:idle]

      # A sound test may wait for a lock or a port, and is not kept waiting for longer than any other hold lasts.
      @invitation.await("go", seconds: HOLD) if @invitation.await("go", "waiting", seconds: LONGEST_PAUSE)
    end

    # Rails' own hook gives a worker its database, and with `parallelize_setup` a project gives it more.
    def rails_hooks(list, all: false)
      hooks = loaded("ActiveSupport::Testing::Parallelization")&.public_send(list) || []
      hooks.each { |hook| hook.call(1) if all || Sites.file(hook.source_location&.first) }
    end

    # Tests in one database spoil each other in ways that no line is to blame for.
    def one_database?(others) = !variant[:own_databases] && others.split("\n").intersect?(databases)

    def databases
      base = loaded("ActiveRecord::Base")
      configs = base&.connection_handler&.connection_pool_list&.map { _1.db_config.configuration_hash } || []
      configs += (loaded("Sequel::DATABASES") || []).map(&:opts)
      configs.reject { _1[:database].to_s.match?(/\A\z|:memory:|mode=memory/) }
             .map { |config| config.values_at(:host, :port, :database, :schema_search_path).inspect }
    end
  end
end
