# frozen_string_literal: true

module Deflake
  module State
    # Knows the lines that set something up on its first use: `load_tables unless loaded?`, and what follows
    # `return if @loaded` in a method.
    module LazySetUp
      READY = /[\w.@]*(?<![a-z])(?:initiali[sz]ed|loaded|booted|compiled|prepared|built)\??\s*(?:#.*)?$/
      UNLESS_READY = /(?<!return |next )\b(?:unless |if !)#{READY}/
      OPENS = /\A\s*#{UNLESS_READY}/
      LEAVES = /\A\s*return\b.*\bif #{READY}/

      @lines = Hash.new { |all, file| all[file] = Project.source(file).lines }

      class << self
        def at?(place)
          return false if Project.test_side?(place[:file])

          line, *above = @lines[place[:file]].first(place[:line]).reverse
          line&.match?(UNLESS_READY) || guarded?(line, above)
        end

        private

        # Goes outwards by indentation, as far as the method's first line.
        def guarded?(line, above)
          depth = indent(line.to_s)
          above.grep(/\S/).each do |earlier|
            next if indent(earlier) > depth
            return true if earlier.match?(indent(earlier) < depth ? OPENS : LEAVES)
            break if earlier.match?(/\A\s*(?:def|else|elsif|class|module)\b/)

            depth = indent(earlier)
          end
          false
        end

        def indent(line) = line[/\A[ \t]*/].size
      end
    end
  end
end
