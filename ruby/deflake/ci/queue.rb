# frozen_string_literal: true

module Deflake
  module Ci
    # This worker's share of a run that several make together. Each has loaded all files, and takes the next that no
    # other has taken. Taking one is creating a file, which only one process can do.
    module Queue
      class << self
        # Yields the items of each file that this worker takes. Items of no file in the queue come last, as one.
        def each_share(items, file_of)
          files = Messages.parse(Mailbox.await(path_of("order")))
          positions = files.each_with_index.to_h
          shares = items.group_by { |item| positions.fetch(file_of.call(item), files.size) }
          (0..files.size).each { |position| yield shares.fetch(position, []) if take(position) }
        end

        # The block runs this worker's tests, unless another worker uses one of its databases.
        def join
          RailsWorkers.start(queue[:index])
          shared = Facts.stores(copies: false, redis: !RailsWorkers.expected?).find { |store| !use(store) }
          Channel.emit(:stood_aside, store: shared) if shared
          @stands_aside = !shared.nil?
          yield
        ensure
          RailsWorkers.stop(queue[:index])
        end

        def first_worker? = queue[:index].zero?

        # The events keep the binary from taking the wait for a stall.
        def await_others
          (0..).each do |turn|
            break if Real.exist?(path_of("others_ended"))

            Channel.emit(:waiting) if (turn % 50).zero?
            Real.sleep(0.02)
          end
        end

        def queue = Trial.current.plan.queue

        private

        def take(position) = !@stands_aside && create(position)

        # A worker that takes the place of a dead one has its index.
        def use(store)
          name = "store-#{Database::Store.digest(store)}"
          create(name) || Real.binread(path_of(name)) == queue[:index].to_s
        end

        def create(name)
          Real.binwrite(path_of(name), queue[:index].to_s, mode: "wx")
        rescue Errno::EEXIST
          false
        end

        def path_of(name) = Project.absolute("#{queue[:folder]}/#{name}")
      end
    end
  end
end
