# frozen_string_literal: true

module Deflake
  module Leaks
    # Constants of the project's modules and of the top level: set, removed, or changed in place.
    class Constants < ModuleDetector
      def parts = [part_of(Object)] | super

      private

      def new_part(mod, name) = OfModule.new(mod, mod.equal?(Object) ? "" : "#{name}::")

      # The constants of one module.
      class OfModule < Detector
        Known = Struct.new(:state, :file, :value, :print, :mutable)

        def initialize(mod, prefix)
          super()
          @mod = mod
          @prefix = prefix
          @known = {}
          @loaded = {}
        end

        def snapshot
          @files_before = @files_now
          @files_now = Loading.files.size
          Real::CONSTANTS_OF.bind_call(@mod, false).each_with_object({}) do |name, found|
            known = look_up(name)
            found[known.state] = known.print if known
          end
        end

        def owns?(state) = state.start_with?(@prefix) && state.delete_prefix(@prefix).match?(/\A[[:upper:]][[:word:]]*\z/)

        def read(state) = defined_here?(name = name_of(state)) ? look_up(name)&.print : nil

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
          return "the constant #{super}" if file && !Loading.files.drop(@files_before || 0).include?(file)

          @loaded[state] = new
          nil
        end

        def look_up(name)
          return if Real::AUTOLOADS.bind_call(@mod, name, false)

          value = Real::CONSTANT_OF.bind_call(@mod, name, false)
          known = @known[name]
          return @known[name] = learn(name, value) unless known && Fingerprint.identity(value) == known.value

          known.print = Fingerprint.of(value) if known.mutable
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
          Known.new("#{@prefix}#{Real.text(name)}", file, Fingerprint.identity(value), print, mutable)
        end

        def own?(mod) = State::SourceNames.own?(mod)
      end
    end
  end
end
