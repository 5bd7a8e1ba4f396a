# frozen_string_literal: true

module Deflake
  module Leaks
    # ActiveSupport::CurrentAttributes that are left set, and their defaults.
    class Current < Detector
      DEFAULT = "the default of "

      def snapshot
        base = Real.loaded("ActiveSupport::CurrentAttributes") or return
        found = {}
        base.send(:current_instances).each_value { |instance| read_attributes(instance, found) }
        read_defaults(base, found) if base.respond_to?(:defaults)
        found
      end

      def owns?(state) = !attribute(state).nil?

      def keep(state)
        klass, name = attribute(state)
        kept = State::Keepsake.new(klass.instance.attributes[name])
        -> { klass.instance.public_send(:"#{name}=", kept.restored) }
      end

      private

      def message(state, old, new)
        return "#{state} was #{new ? "left set" : "cleared"}" unless state.start_with?(DEFAULT)

        "#{state} was changed" if old && new
      end

      def attribute(state)
        base = Real.loaded("ActiveSupport::CurrentAttributes") or return
        path, name = state.match(/\A([A-Z][\w:]*)\.(\w+)\z/)&.captures
        klass = path && Real.loaded(path)
        [klass, name.to_sym] if Class === klass && klass < base
      end

      def defaults_of(klass) = klass.respond_to?(:defaults) ? klass.defaults : NOTHING

      # Rails 7.2 makes an instance of the base class before that has a constructor.
      def read_attributes(instance, found)
        defaults = defaults_of(instance.class)
        instance.attributes&.each do |name, value|
          next if Proc === defaults[name] || nil.equal?(value)

          print = Fingerprint.whole(value)
          found["#{instance.class}.#{name}"] = print unless print == Fingerprint.whole(defaults[name])
        end
      end

      def read_defaults(base, found)
        base.subclasses.each do |klass|
          defaults_of(klass).each { |name, value| found["#{DEFAULT}#{klass}.#{name}"] = Fingerprint.whole(value) }
          read_defaults(klass, found)
        end
      end
    end
  end
end
