# frozen_string_literal: true

module Deflake
  module Leaks
    # Fiber-locals, thread variables and fiber storage, under keys that the project's source names.
    class ThreadLocals < Detector
      Store = Struct.new(:label, :keys, :get, :set)
      STORES = [
        Store.new("Thread.current[%s]", -> { Real.current.keys }, ->(key) { Real.current[key] },
                  ->(key, value) { Real.current[key] = value }),
        Store.new("Thread.current.thread_variable_get(%s)", -> { Real.current.thread_variables },
                  ->(key) { Real.current.thread_variable_get(key) },
                  ->(key, value) { Real.current.thread_variable_set(key, value) }),
        (if Fiber.respond_to?(:[])
           Store.new("Fiber[%s]", -> { Fiber.current.storage&.keys || [] }, ->(key) { Fiber[key] },
                     ->(key, value) { Fiber[key] = value })
         end)
      ].compact.freeze
      # Libraries whose whole job is to hold the application's state.
      LIBRARY_KEYS = %i[request_store].freeze

      def initialize
        super
        @named = {}
      end

      def snapshot
        STORES.each_with_object({}) do |store, found|
          store.keys.call.each do |key|
            value = store.get.call(key) if named?(key)
            found[format(store.label, key.inspect)] = Fingerprint.of(value) unless blank?(value)
          end
        end
      end

      def owns?(state) = !slot(state).nil?

      def keep(state)
        store, key = slot(state)
        kept = State::Keepsake.new(store.get.call(key))
        -> { store.set.call(key, kept.restored) }
      end

      private

      def kind = :thread_local

      def named?(key)
        @named.fetch(key) do
          @named[key] = LIBRARY_KEYS.include?(key) || State::SourceNames.thread_key?(key)
        end
      end

      # A stack that was pushed and popped, or a flag that was raised and lowered, is as good as unset.
      def blank?(value) = !value || ((Array === value || Hash === value) && value.empty?)

      def slot(state)
        STORES.each do |store|
          head, tail = store.label.split("%s")
          next unless state.start_with?(head) && state.end_with?(tail)

          return [store, state[head.size...-tail.size].delete_prefix(":").delete('"').to_sym]
        end
        nil
      end
    end
  end
end
