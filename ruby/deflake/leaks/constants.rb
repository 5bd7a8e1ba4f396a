# frozen_string_literal: true

module Deflake
  module Leaks
    # Constants of the project's modules and of the top level: set, removed, or changed in place.
    class Constants < ModuleDetector
      # Ruby 3.1 counts the changes to constants itself. Later ones announce them.
      COUNTS = defined?(RubyVM) && RubyVM.stat.key?(:global_constant_state) && RubyVM.method(:stat)

      # Prepended to Module.
      module Hooks
        private

        def const_added(name) = super.tap { Constants.changed }
        def remove_const(name) = super.tap { Constants.changed }
      end

      @changes = 0

      class << self
        def edition = COUNTS ? COUNTS.call(:global_constant_state) : @changes
        def changed = @changes += 1
      end

      def parts
        Module.prepend(Hooks) unless COUNTS
        Constants.changed
        [part_of(Object)] | super
      end

      private

      def new_part(mod, name) = OfModule.new(mod, name)

      # The constants of one module.
      class OfModule < ModulePart
        Known = Struct.new(:state, :file, :value, :print, :mutable, :same)
        FIXED = [Module, Numeric, Symbol, Regexp].freeze
        SAME = BasicObject.instance_method(:equal?)

        def initialize(mod, name)
          super
          @prefix = mod.equal?(Object) ? "" : "#{name}::"
          # Binding a method for each call would cost more than the call.
          @autoloads = Real::AUTOLOADS.bind(mod)
          @constant = Real::CONSTANT_OF.bind(mod)
          @known = {}
          @loaded = {}
        end

        # While no constant anywhere is set or removed, only changes in place are left to look for.
        def snapshot
          edition = Constants.edition
          return @prints if edition == @edition && @mutable.all? { |known| known.print == Fingerprint.of(known.value) }

          all = Real::CONSTANTS_OF.bind_call(@mod, false).filter_map { |name| look_up(name) }
          @edition = edition
          @mutable = all.select { |known| known.mutable && FIXED.none? { |fixed| fixed === known.value } }
          @prints = all.to_h { |known| [known.state, known.print] }
        end

        def resting?
          @mutable && mutable_values.all? do |value|
            String === value || ((Array === value || Hash === value) && State::PlainData.print(value))
          end
        end

        def mutable_values = @mutable.map(&:value)

        def owns?(state) = state.start_with?(@prefix) && name_of(state).match?(/\A[[:upper:]][[:word:]]*\z/)

        def read(state)
          @edition = nil
          look_up(name_of(state))&.print if defined_here?(name_of(state))
        end

        def keep(state)
          name = name_of(state)
          return if Real::AUTOLOADS.bind_call(@mod, name, false)

          kept = State::Keepsake.new(Real::CONSTANT_OF.bind_call(@mod, name, false)) if defined_here?(name)
          lambda do
            @mod.send(:remove_const, name) if defined_here?(name)
            @mod.const_set(name, kept.restored) if kept
          end
        end

        def changes(before, after, first)
          super.each { |change| change[:reset] ||= @loaded.fetch(change[:state], :never) == after[change[:state]] }
        end

        private

        def kind = :constant

        def name_of(state) = state.delete_prefix(@prefix).to_sym

        def defined_here?(name) = Real::HAS_CONSTANT.bind_call(@mod, name, false)

        # A constant that comes with a library, or with a file that has just been loaded, is no leak.
        def message(state, old, new)
          return "the constant #{super}" if old || @loaded.key?(state)

          file = @known[name_of(state)]&.file
          return "the constant #{super}" if file && !Loading.recent?(file)

          @loaded[state] = new
          nil
        end

        def look_up(name)
          return if @autoloads.call(name, false)

          value = @constant.call(name, false)
          known = @known[name]
          return @known[name] = learn(name, value) unless known&.same&.call(value)

          known.print = Fingerprint.of(value) if known.mutable && !(Module === value)
          known
        rescue NameError
          nil
        end

        # A library's constant counts by identity, even after a test has put it back.
        def learn(name, value)
          file = Project.relative(Real::SOURCE_OF_CONSTANT.bind_call(@mod, name, false)&.first || nil)
          mutable = @known.key?(name) ? @known[name].mutable : !file.nil?
          Loading.adopt(value, file) if file && Module === value && !Loading.modules.key?(value) && own?(value)
          print = mutable ? Fingerprint.of(value) : Fingerprint.identity(value)
          Known.new("#{@prefix}#{Real.text(name)}", file, value, print, mutable, SAME.bind(value))
        end

        def own?(mod) = State::SourceNames.own?(mod)
      end
    end
  end
end
