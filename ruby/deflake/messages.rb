# frozen_string_literal: true

module Deflake
  # Ruby's end of the wire. The other end is server/src/runner/wire/, which says what each field means.
  # A field or an event that is not declared on both ends is an error.
  module Messages
    # What a process is told as it starts.
    Settings = Struct.new(:framework, :start, :env, :boot, :watchdog, :watch, :folders, :far_folders, :files,
                          :names_may_vary, :databases, :records_only, keyword_init: true)

    # One trial.
    Plan = Struct.new(:seed, :order, :files, :tests, :sources, :folders, :named, :watch, :trace, :trace_reads,
                      :watch_loading, :shims, :listing,
                      :forcings, :hide_rows, :put_back, :victims, :hold, :report_stores, :ask, :env, :add_fixtures,
                      :leftovers, :preload, :queue, :marks_output, :formatters, keyword_init: true)

    # What the runtime reports, each with the fields that it may have.
    EVENTS = {
      booted: %i[hazards variation can_fork files versions],
      loaded: %i[files],
      planned: %i[count],
      started: %i[test],
      finished: %i[failure skipped failed_as_expected seconds changes name retried probed],
      unnamed: [],
      hooks: %i[handle changes],
      read: %i[handle state entry],
      error: %i[failure],
      listed: %i[test],
      focused: %i[tests unnamed],
      seeds: %i[seeds],
      stores: %i[stores],
      undeclared: %i[tables],
      committed: %i[states],
      fixture_tables: %i[tables],
      not_copied: %i[reason],
      made: %i[path],
      altered: %i[path],
      fatal: %i[reason],
      note: %i[text],
      overridden: %i[variable inherited],
      parallel: %i[by_class workers],
      stood_aside: %i[store],
      reshuffled: [],
      waiting: [],
      done: %i[unreported failure_status],
      raised_at_exit: %i[failure],
      exited: %i[code signal]
    }.freeze

    def self.read(type, path) = type.new(**parse(path))

    def self.parse(path) = Json.parse(Real.binread(path).force_encoding(Encoding::UTF_8))

    def self.event(name, fields)
      undeclared = fields.keys - EVENTS.fetch(name)
      raise ArgumentError, "the event #{name} has no #{undeclared.join(", ")}" unless undeclared.empty?

      Json.generate({ event: name, **fields })
    end
  end
end
