# frozen_string_literal: true

class DeflakeProbe
  class Seed < DeflakeProbe
    # Sends every way of drawing to Seed#drawn: Ruby's own, SecureRandom's and Faker's.
    module Sources
      # Ruby seeds a generator with 128 bits, and people with fewer.
      UNCHOSEN = 1 << 64
      # What these draw reaches no test, or must differ between processes.
      BYSTANDERS = %r{/(?:tmpdir|tempfile|resolv|minitest|notifications/\w+|net/http)\.rb\z|
                      /(?:(?:lib|mail)/mail|middleware/request_id)\.rb\z|
                      /active_job/(?:core|queue_adapters/async_adapter)\.rb\z|
                      /(?:rspec/core|minitest|selenium|lib/capybara|lib/puma)/}x
      TOKENS = %i[hex alphanumeric base64 urlsafe_base64 uuid base58 base36 bytes random_bytes].freeze
      REPLAYS = [[Kernel, :srand], [Kernel.singleton_class, :srand], [Random.singleton_class, :srand],
                 [Random.singleton_class, :seed], [Random, :seed], [Random, :initialize_copy],
                 [Random.singleton_class, :new]].freeze
      SEED = Random.method(:seed)
      SEED_OF = Random.instance_method(:seed)
      SAMPLE = Array.instance_method(:sample)
      # While a call of a library is made again, the generator for the draws inside it.
      INNER = {}.compare_by_identity

      private

      def replace_sources
        [Kernel, Kernel.singleton_class].each { |owner| replace_rand(owner, :rand, whole: true) }
        [Random, Random.singleton_class].product(%i[rand random_number]) { |owner, name| replace_rand(owner, name) }
        %i[sample shuffle shuffle!].each { |name| replace_choice(name) }
        when_loaded("SecureRandom", :gen_random) { |source| replace_secure_random(source) }
        watch_for_replays if listing?
      end

      # A test that handles seeds or copies a generator may count on getting the same values again.
      def watch_for_replays
        REPLAYS.each do |owner, name|
          wrap(owner, name) do |_, arguments, original|
            # A generator with a small seed is left alone in any case.
            seed = arguments.first
            is_harmless = name == :new ? !(Integer === seed && seed >= UNCHOSEN) : seed == @framework_seed
            @replays = true unless is_harmless || DeflakeProbe.quiet?
            original.call
          end
        end
      end

      # `Kernel#rand` makes a whole number of its limit.
      def replace_rand(owner, name, whole: false)
        wrap(owner, name) do |receiver, (limit), original|
          limit = limit.to_i.abs if whole && Numeric === limit
          again = ->(generator) { generator.random_number(limit || 0) }
          offer(whole ? Random : receiver, again, original) { |site| Draw::Number.new(site, limit, &again) }
        end
      end

      def replace_choice(name)
        wrap(Array, name) do |items, arguments, original|
          options, counts = arguments.partition { Hash === _1 }
          count = name == :sample ? counts.first : items.size
          next original.call if items.size < 2 || !(count.nil? || (Integer === count && count.positive?))

          again = ->(generator) { SAMPLE.bind_call(items, *count, random: generator) }
          source = options.first&.[](:random) || Random
          value = offer(source, again, original) { |site| Draw::Choice.new(site, items, count, &again) }
          name == :shuffle! ? items.replace(value) : value
        end
      end

      def replace_secure_random(source)
        # Its file does this only after the module's end, and its first draw renames the second method to the first.
        source.extend(Random::Formatter)
        %i[gen_random gen_random_urandom].select { source.respond_to?(_1, true) }.each do |name|
          wrap(source.singleton_class, name, by_this_name: true) { |_, (size), call| inner&.bytes(size) || call.call }
        end
        %i[rand random_number].each { |name| replace_rand(source.singleton_class, name) }
        TOKENS.select { source.respond_to?(_1) }.each do |name|
          replace_call(source, name, name == :hex ? Draw::Hex : Draw::Token) { source }
        end
      end

      # Before each test, as Faker may load a generator only when it is first named.
      def replace_faker
        base = loaded("Faker::Base") or return
        return if @files_loaded == $LOADED_FEATURES.size

        @files_loaded = $LOADED_FEATURES.size
        @fakers ||= {}.compare_by_identity
        generators(base).reject { @fakers[_1] }.each do |faker|
          @fakers[faker] = true
          faker.singleton_methods(false).each do |name|
            replace_call(faker, name, Draw::Sampled) { Faker::Config.random }
          end
        end
      end

      # One walk of the heap. Active Support's `subclasses` would make one for each generator.
      def generators(base) = quietly { ObjectSpace.each_object(base.singleton_class).to_a } - [base]

      # A library's call counts as one draw, however many it makes inside.
      def replace_call(library, name, type, &)
        wrap(library.singleton_class, name, by_this_name: true) do |receiver, arguments, original|
          next original.call if inner

          key = "#{Hooks::NAME_OF.bind_call(receiver)}.#{name}(#{quietly { describe_arguments(arguments) }})"
          again = ->(generator) { with_inner(generator, &original) }
          offer(quietly(&), again, original) { |site| type.new(site, key, &again) }
        end
      end

      def describe_arguments(arguments)
        arguments.flat_map { Hash === _1 ? _1.to_a.flatten(1) : [_1] }.map { Draw.describe(_1) }.join(", ")
      end

      def offer(source, again, original)
        return free?(source) ? with_inner(nil) { again.call(_1) } : original.call if inner
        return original.call if DeflakeProbe.quiet? || !in_test? || !free?(source)

        frames = Sites::CALLERS.call(1).drop_while { |frame| Sites.own?(frame.path) }
        site = site(frames) unless by_bystander?(frames)
        site ? drawn(yield(site), &original) : original.call
      end

      def by_bystander?(frames)
        frames.first(3).take_while { !Sites.file(_1.path) }.any? { _1.path.to_s.b.match?(BYSTANDERS) }
      end

      def inner = INNER.empty? ? nil : INNER[Thread.current]

      # Yields the generator that was in use.
      def with_inner(generator)
        outer = INNER.delete(Thread.current)
        INNER[Thread.current] = generator if generator
        generator ? yield : yield(outer)
      ensure
        outer ? INNER[Thread.current] = outer : INNER.delete(Thread.current)
      end

      # Minitest has seeded the shared generator by now. In RSpec, only a helper does, and it may use a fixed number.
      def note_framework_seed
        rspec = loaded("RSpec")
        in_rspec = rspec.respond_to?(:world) && rspec.world.example_groups.any?
        @framework_seed = in_rspec ? rspec.configuration.seed : SEED.call
      end

      # Whether its seed was left to chance.
      def free?(source)
        return SEED.call >= UNCHOSEN || SEED.call == @framework_seed if Random.equal?(source)
        return SEED_OF.bind_call(source) >= UNCHOSEN if Random === source

        source.equal?(loaded("SecureRandom"))
      end
    end
  end
end
