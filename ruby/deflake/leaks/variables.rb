# frozen_string_literal: true

module Deflake
  module Leaks
    # Instance variables, class variables and class attributes of the project's modules, and the variables of
    # their Singleton instances.
    class Variables < ModuleDetector
      SourceNames = State::SourceNames

      private

      def new_part(mod, name)
        named = SourceNames.variables(mod).any? || SourceNames.attributes(mod).any? || SourceNames.class_variables?(mod)
        OfModule.new(mod, name) if named || SourceNames.forced.any?
      end

      # The variables of one module.
      class OfModule < ModulePart
        SINGLETON = :@singleton__instance__
        PREFIXES = { "@@" => :class, "@" => :own, "instance." => :singleton }.freeze
        SORTS = Hash.new { |sorts, slot| sorts[slot] = PREFIXES.find { |prefix, _| slot.start_with?(prefix) }&.last }
        GUARDED = /\|\||\bdefined\?|\bunless\b|\bif\b|\bnil\?/

        def initialize(mod, name)
          super
          @prefix = "#{name}."
          @kept_prints = {}
          @states = Hash.new { |states, slot| states[slot] = "#{@prefix}#{slot}" }
        end

        def snapshot
          found = nil
          slots.each do |slot|
            value = get(slot)
            (found ||= {})[@states[slot]] = Fingerprint.of(value) unless nil.equal?(value)
          end
          found || NOTHING
        end

        def resting? = snapshot.empty? && !@class_variables && slots.all? { |slot| SORTS[slot] == :own }

        # Reading variables by name in compiled code is several times cheaper than asking for each.
        def unset_check
          Real::EVALUATE_IN.bind_call(@mod, "-> { #{slots.map { |slot| "nil.equal?(#{slot}) && " }.join}true }")
        end

        def owns?(state)
          slot = state.start_with?(@prefix) && slot_of(state)
          slot && (slot.match?(/\A(?:instance\.)?@/) || SourceNames.attributes(@mod).include?(slot))
        end

        def read(state) = print_of(get(slot_of(state)))

        def keep(state)
          slot = slot_of(state)
          return -> { set(slot, as_new(slot)) if singleton } if SORTS[slot] == :singleton && !singleton

          @kept_prints[slot] ||= Fingerprint.of([get(slot)])
          kept = State::Keepsake.new(get(slot))
          -> { set(slot, kept.restored) }
        end

        # Whether the variable's reader would give this value anyway, if the variable were unset. Putting back
        # what such a reader returned, or what it would memoize, leaves nothing behind. Nor does emptying a memo that
        # comes back as it was.
        def at_default?(state)
          slot = owns?(state) && slot_of(state)
          reader = slot && default_reader(slot) or return false
          value = get(slot)
          begin
            set(slot, nil)
            Fingerprint.of([reader.call]) == (nil.equal?(value) ? @kept_prints[slot] : Fingerprint.of([value]))
          ensure
            set(slot, value)
          end
        rescue StandardError
          false
        end

        private

        def kind = :variable

        def message(state, _old, _new) = "#{state} was changed"

        def slot_of(state) = state.delete_prefix(@prefix).to_sym

        # Only class variables can appear without their name being known.
        def slots
          learn_slots unless @edition == SourceNames.edition
          @class_variables ? @slots + @mod.class_variables(false) : @slots
        end

        def learn_slots
          forced_class_variables, forced = SourceNames.forced.partition { |name| name.start_with?("@@") }
          names = SourceNames.variables(@mod) | forced
          names += names.map { |name| :"instance.#{name}" } if Real.loaded("Singleton")&.then { |base| base > @mod }
          @slots = names + SourceNames.attributes(@mod)
          @class_variables = SourceNames.class_variables?(@mod) || forced_class_variables.any?
          @edition = SourceNames.edition
        end

        def singleton = Real::VARIABLE_OF.bind_call(@mod, SINGLETON)

        def as_new(slot) = Real::VARIABLE_OF.bind_call(@mod.send(:new), slot[9..])

        def get(slot)
          case SORTS[slot]
          when :own then Real::VARIABLE_OF.bind_call(@mod, slot)
          when :class then @mod.class_variable_get(slot) if @mod.class_variable_defined?(slot)
          when :singleton then singleton && Real::VARIABLE_OF.bind_call(singleton, slot[9..])
          else attribute(slot)
          end
        end

        def set(slot, value)
          case SORTS[slot]
          when :own then set_variable(@mod, slot, value)
          when :class then @mod.class_variable_set(slot, value)
          when :singleton then set_variable(singleton, slot[9..], value)
          else @mod.public_send(:"#{slot}=", nil.equal?(value) ? inherited_attribute(slot) : value)
          end
        end

        def set_variable(owner, name, value)
          Real::SET_VARIABLE_OF.bind_call(owner, name, value)
          Real::REMOVE_VARIABLE_OF.bind_call(owner, name) if nil.equal?(value)
        end

        # What a class only inherits is its parent's state.
        def attribute(name)
          value = @mod.public_send(name) if Class === @mod && @mod.respond_to?(name)
          value unless Fingerprint.identity(value) == Fingerprint.identity(inherited_attribute(name))
        end

        def inherited_attribute(name)
          @mod.superclass.public_send(name) if Class === @mod && @mod.superclass.respond_to?(name)
        end

        def default_reader(slot)
          name = slot[/\A@@?_?(\w+)\z/, 1]
          reader = Kernel.instance_method(:method).bind_call(@mod, name) if name && @mod.respond_to?(name, true)
          path, line = reader&.source_location
          return unless Project.relative(path) && reader.arity.between?(-1, 0)

          reader if Project.source(path).lines[line - 1, 3].any? { _1.include?(slot.name) && _1.match?(GUARDED) }
        end
      end
    end
  end
end
