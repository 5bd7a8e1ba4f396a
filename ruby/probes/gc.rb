# frozen_string_literal: true

require_relative "probe"

class DeflakeProbe
  # Collects garbage before a line. A collection takes long on a large heap, and shows only through a finalizer, an
  # IO that it closes, or a weak reference. So a line is a site only if it could notice one of those.
  class Gc < DeflakeProbe
    COLLECT = GC.method(:start)
    ID_OF = BasicObject.instance_method(:__id__)
    CLASS_OF = Kernel.instance_method(:class)
    FILE_SYSTEM = [File, FileTest, Dir, IO].map(&:singleton_class).freeze
    LOOKS = %i[
      open read binread readlines foreach sysopen copy_stream popen stat lstat exist? file? directory? size size? zero?
      empty? readable? mtime rename link unlink delete chmod realpath glob children entries each_child
    ].to_h { [_1, true] }.freeze
    PROGRAMS = %i[system spawn `].freeze
    # How far below a line of the project a library may read a weak reference on its behalf.
    NEAR = 12
    MOST_SITES = 40
    COLLECTIONS_AT_A_SITE = 3
    # What was made before the test, and outlives a collection at this many of its lines, is held by something.
    SITES_FOR_OLDER_OBJECTS = 3
    # These have finalizers only to tidy up after themselves, all through Rails.
    HOUSEKEEPERS = %w[Thread Concurrent::ThreadLocalVar ActiveRecord::ConnectionAdapters::ConnectionHandler].freeze

    private

    def install
      @mortal = {}
      @mortal_outside = {}
      @trace = TracePoint.new(:line, :c_call) { |point| point.event == :line ? at_line(point) : at_call(point) }
      watch_finalizers
      watch_descriptors
      watch_weak_references
      # A test that turns the collector off keeps that.
      wrap(GC.singleton_class, :disable) { |_, _, call| call.call.tap { @off = true if near_site } }
      wrap(GC.singleton_class, :enable) { |_, _, call| call.call.tap { @off = false if near_site } }
    end

    def test_started
      @collections = Hash.new(0)
      @mortal = @mortal_outside.dup
      retrace
    end

    def test_finished
      @mortal = {}
      @trace.disable
    end

    # The first to be reached comes last, where the search begins.
    def variants = sites.empty? ? [] : [{ name: "collect", sites: sites.reverse }]

    def watch_finalizers
      wrap(ObjectSpace.singleton_class, :define_finalizer) do |_, (object, *), call|
        call.call.tap { born(object) if !housekeeping?(object) && (in_test? || near_site) }
      end
      wrap(ObjectSpace.singleton_class, :undefine_finalizer) do |_, (object, *), call|
        [@mortal, @mortal_outside].each { _1.delete(ID_OF.bind_call(object)) }
        call.call.tap { retrace }
      end
    end

    def housekeeping?(object) = HOUSEKEEPERS.any? { |name| loaded(name)&.then { _1 === object } }

    # These hand out something that lasts only as long as the IO: its number, its lock, its port.
    def watch_descriptors
      own = ->(io, _, call) { call.call.tap { born(io) if near_site(1) } }
      wrap(IO, :fileno, &own)
      wrap(IO, :initialize, &own)
      wrap(File, :flock, &own)
      wrap(IO.singleton_class, :for_fd) { |_, _, call| call.call.tap { |io| born(io) if near_site(1) } }
      when_loaded("IPSocket", :addr) { |socket| wrap(socket, :addr, &own) }
    end

    def watch_weak_references
      look = ->(_, _, call) { collect(near_site).then { call.call } }
      %i[[] key? keys values size each].each { |name| wrap(ObjectSpace::WeakMap, name, &look) }
      %i[each_object _id2ref].each { |name| wrap(ObjectSpace.singleton_class, name, &look) }
      # Rails prepends to this one.
      Class.prepend(Module.new { define_method(:subclasses) { look.call(self, [], -> { super() }) } })
    end

    def near_site(depth = NEAR)
      frames = Sites::CALLERS.call(1, depth + 12).reject { |frame| Sites.own?(frame.path) || frame.base_label == "tap" }
      site(frames.first(depth))
    end

    def born(object)
      (in_test? ? @mortal : @mortal_outside)[ID_OF.bind_call(object)] = [CLASS_OF.bind_call(object), site]
      retrace
    end

    def retrace
      wanted = in_test? && !@mortal.empty? && (listing? || !variant.nil?)
      return if wanted == @trace.enabled?

      wanted ? @trace.enable : @trace.disable
    end

    def at_line(point)
      site = site_at(point.path, point.lineno)
      collect(site) if Sites.test_side?(site)
    end

    def at_call(point)
      name = point.method_id
      owner = point.defined_class
      opens = name == :initialize && owner == File
      collect(site) if opens || PROGRAMS.include?(name) || (LOOKS[name] && FILE_SYSTEM.include?(owner))
    end

    def collect(site)
      return if site.nil? || DeflakeProbe.quiet? || @off || !in_test? || @collections[site] >= COLLECTIONS_AT_A_SITE
      return if listing? && @collections.size >= MOST_SITES

      @collections[site] += 1
      quietly { COLLECT.call.then { name_the_dead } } if reach(site)
      forget_older_objects if @collections.size == SITES_FOR_OLDER_OBJECTS
    end

    def forget_older_objects
      @mortal = @mortal.except(*@mortal_outside.keys)
      retrace
    end

    # This walks the heap, so it waits until the search has come down to one site.
    def name_the_dead
      return unless @forced_sites&.size == 1

      types = @mortal.values.map(&:first).uniq
      alive = types.flat_map { |type| ObjectSpace.each_object(type).select { CLASS_OF.bind_call(_1) == type } }
      dead = @mortal.except(*alive.map { ID_OF.bind_call(_1) })
      type, made_at = dead.values.first
      fact(collected: Hooks::NAME_OF.bind_call(type), made_at:) if dead.values.uniq.size == 1
    end
  end
end
