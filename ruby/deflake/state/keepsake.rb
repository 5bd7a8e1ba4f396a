# frozen_string_literal: true

module Deflake
  module State
    # Remembers what a value holds, and can later give it that content again, in place.
    class Keepsake
      def initialize(value)
        @value = value
        @undo = {}.compare_by_identity
        remember(value, Fingerprint::DEPTH)
      end

      def restored
        @undo.each_value(&:call)
        @value
      end

      private

      def remember(value, depth)
        return if depth.negative? || @undo.key?(value)

        parts = case value
                when Module, Proc, Numeric, Symbol, nil, true, false then []
                when String, Array, Hash then remember_container(value)
                when Struct then remember_struct(value)
                else Fingerprint.set?(value) ? remember_container(value) : remember_variables(value)
                end
        parts.each { |part| remember(part, depth - 1) }
      end

      def remember_container(value)
        copy = value.dup
        @undo[value] = -> { value.replace(copy) unless value.frozen? }
        return [] if String === value

        Hash === value ? value.values : value.to_a
      end

      def remember_struct(value)
        members = value.to_a
        @undo[value] = -> { members.each_with_index { |member, index| value[index] = member } unless value.frozen? }
        members
      end

      def remember_variables(value)
        held = Real::VARIABLES_OF.bind_call(value).to_h { |name| [name, Real::VARIABLE_OF.bind_call(value, name)] }
        @undo[value] = lambda do
          (Real::VARIABLES_OF.bind_call(value) - held.keys).each do |name|
            Real::REMOVE_VARIABLE_OF.bind_call(value, name)
          end
          held.each { |name, part| Real::SET_VARIABLE_OF.bind_call(value, name, part) }
        rescue FrozenError
          nil
        end
        held.values
      end
    end
  end
end
