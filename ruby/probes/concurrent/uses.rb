# frozen_string_literal: true

class DeflakeProbe
  # Sees a test use something that other processes can reach too. Each such thing has a name: "path tmp/out.csv",
  # "path tmp/*" for a folder's entries, "port 4567", "key localhost:6379/0/jobs". A kind of use is :look, :read,
  # :make (a folder), :write, :link or :remove. The includer's `use(kind, *names)` yields to let it happen.
  module Uses
    EXPAND = File.method(:expand_path)
    PATHS = {
      look: { File => %i[exist? file? directory? size size? zero? mtime], FileTest => %i[exist? file? directory?],
              Dir => %i[exist?] },
      read: { IO => %i[read binread readlines foreach] },
      make: { Dir => %i[mkdir] },
      write: { IO => %i[write binwrite], File => %i[truncate] },
      remove: { File => %i[delete unlink], Dir => %i[rmdir delete unlink] }
    }.freeze
    # The system, gems, and caches that are made to be shared.
    NOT_SHARED = %r{\A/(?:dev|proc|sys|etc|usr)/|/gems/|/\.deflake/|/tmp/cache/(?:bootsnap|assets)}n
    REDIS_READS = /\A(?:m?get|getrange|getbit|h(?:m?get|getall|keys|vals)|exists|p?ttl|type|[a-z]*(?:len|card|count)|
                    hexists|lindex|[lzx](?:rev)?range\w*|smembers|sismember|z(?:score|(?:rev)?rank)|[hsz]scan)\z/x
    REDIS_WITHOUT_KEYS = %w[auth client command config discard echo exec hello info multi ping publish quit role script
                            select subscribe psubscribe time unsubscribe unwatch watch].freeze

    private

    def watch_uses
      PATHS.each do |kind, owners|
        owners.each { |owner, names| names.each { |name| watch_path(owner.singleton_class, name, kind) } }
      end
      watch_opening
      watch_folders
      watch_ports
      watch_redis
    end

    def watch_path(owner, name, kind)
      wrap(owner, name) { |_, paths, call| use(kind, *paths.first(kind == :remove ? 9 : 1).map { path(_1) }, &call) }
    end

    def watch_opening
      { File => :initialize, Kernel => :open }.each do |owner, name|
        wrap(owner, name) { |_, (file, *rest), call| use(opening(*rest), path(file), &call) }
      end
      wrap(File.singleton_class, :rename) do |_, (from, to), call|
        use(:read, path(from)) { use(:remove, path(from)) { use(:write, path(to), &call) } }
      end
      %i[link symlink].each do |name|
        wrap(File.singleton_class, name) { |_, (_, to), call| use(:link, path(to), &call) }
      end
    end

    def opening(mode = nil, *)
      mode = mode[:mode] if Hash === mode
      return mode.anybits?(File::WRONLY | File::RDWR) ? :write : :read if Integer === mode

      String === mode && mode.match?(/\A(?:[wa]|\w+\+)/) ? :write : :read
    end

    def watch_folders
      %i[children each_child entries foreach empty?].each do |name|
        wrap(Dir.singleton_class, name) { |_, (folder), call| use(:read, path(folder)&.+("/*"), &call) }
      end
      %i[glob []].each { |name| wrap(Dir.singleton_class, name) { |_, given, call| use(:read, globbed(given), &call) } }
      # Seen as a whole: it reads a folder's entries before it removes the first.
      when_loaded("FileUtils", :remove_entry) do |utils|
        [utils, utils.singleton_class].product(%i[remove_entry remove_entry_secure]) do |owner, name|
          watch_path(owner, name, :remove)
        end
      end
    end

    def globbed(arguments)
      pattern = text_of(arguments.first) or return
      base = (text_of(arguments.last[:base]) if Hash === arguments.last) || "."
      folder = pattern[%r{\A[^*?\[\{]*/}n] || "."
      path(folder.start_with?("/") ? folder : "#{base}/#{folder}")&.+("/*")
    end

    def watch_ports
      bind = ->(socket, given, call) { bind(socket, given.last, &call) }
      when_loaded("TCPServer") { |server| wrap(server, :initialize, &bind) }
      when_loaded("UDPSocket") { |socket| wrap(socket, :bind, &bind) }
      when_loaded("UNIXServer") { |server| watch_path(server, :initialize, :write) }
      when_loaded("TCPSocket") { |socket| wrap(socket, :initialize) { |_, (_, at), call| use(:read, port(at), &call) } }
      when_loaded("Socket", :bind) do |type|
        wrap(type, :bind) do |socket, (address), call|
          address = Addrinfo.new(address) if String === address
          Addrinfo === address && address.ip? ? bind(socket, address.ip_port, &call) : call.call
        end
      end
    end

    def bind(socket, number, &)
      return use(:write, port(number), &) if number.to_s.match?(/\A[1-9]\d*\z/)

      yield.tap { chosen_ports << socket.local_address.ip_port.to_s }
    end

    # Those that the system chose, and would not choose for another process.
    def chosen_ports = @chosen_ports ||= []

    def port(number) = ("port #{number}" unless number.nil? || chosen_ports.include?(number.to_s))

    def watch_redis
      when_loaded("Redis::Client", :process) do |type|
        wrap(type, :process) { |client, (commands), call| redis("#{client.location}/#{client.db}", commands, &call) }
      end
      when_loaded("RedisClient::BasicMiddleware", :call_pipelined) do |type|
        %i[call call_pipelined].each do |name|
          wrap(type, name) do |_, (commands, config), call|
            redis("#{config.host}:#{config.port}/#{config.db}", name == :call ? [commands] : commands, &call)
          end
        end
      end
    end

    def redis(database, commands, &call)
      uses = commands.filter_map { |command| redis_use("key #{database}", *command.flatten.first(4).map(&:to_s)) }
      uses.uniq.first(20).reverse.reduce(call) { |inner, (kind, name)| -> { use(kind, name, &inner) } }.call
    end

    def redis_use(database, command, *arguments)
      key = "#{database}/#{readable(arguments[command.match?(/\Aeval/i) ? 2 : 0].to_s.b.gsub("/", "%2F"))}"
      case command.downcase
      when *REDIS_WITHOUT_KEYS then nil
      when "flushdb", "flushall" then [:remove, database]
      when "keys", "scan", "dbsize" then [:read, "#{database}/*"]
      when "del", "unlink" then [:remove, key]
      else [REDIS_READS.match?(command.downcase) ? :read : :write, key]
      end
    end

    def path(given)
      text = text_of(given)
      return if text.nil? || text.empty? || text.start_with?("|", "~") || text.include?("\0")

      whole = EXPAND.call(text).b
      inside = whole.delete_prefix(Sites::ROOT)
      "path #{readable(inside)}" unless NOT_SHARED.match?(inside == whole ? whole : "/#{inside}")
    rescue SystemCallError, EncodingError
      nil
    end

    def text_of(given) = (given.to_s.b if String === given || loaded("Pathname")&.then { _1 === given })

    def readable(bytes) = bytes.dup.force_encoding(Encoding::UTF_8).scrub
  end
end
