# frozen_string_literal: true

# Gives every example the random numbers of RSpec's seed, in a project that does not seed them itself:
#
#   rspec -r ./.deflake/srand.rb --seed 7
require "rspec/core"

RSpec.configure { |config| config.prepend_before { srand(config.seed) } }
