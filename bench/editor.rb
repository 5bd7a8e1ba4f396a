# frozen_string_literal: true

require "json"

# As much of an editor as it takes to ask for lenses and click one.
class Editor
  def self.open(deflake)
    IO.popen([deflake, "lsp"], "r+b") { |server| yield new(server) }
  end

  def initialize(server)
    @server = server
    @count = 0
    request("initialize", rootUri: uri("."), capabilities: {})
    post(method: "initialized", params: {})
  end

  def lenses_after_edit(file)
    open_edited(file)
    post(id: @count += 1, method: "textDocument/codeLens", params: { textDocument: { uri: uri(file) } })
    # Parsing the answer is the editor's work, and so is left out.
    answer = frame until answer&.include?(%("result":))
    abort "too few lenses" if answer.scan("Deflake this test").size < 1250
  end

  # Returns once the server has told the result.
  def edit_and_click(file)
    File.write(file, open_edited(file))
    post(id: @count += 1, method: "workspace/executeCommand",
         params: { command: "deflake.run", arguments: [{ uri: uri(file), line: 8 }] })
    told = receive { |message| message["method"] == "window/showMessage" }["params"]
    abort "the job failed: #{told["message"]}" unless told["message"].include?("clean in 3")
  end

  private

  def uri(path) = "file://#{File.realpath(path)}"

  def open_edited(file)
    text = "#{File.read(file)}# edit #{@count}\n"
    post(method: "textDocument/didOpen",
         params: { textDocument: { uri: uri(file), languageId: "ruby", version: @count, text: } })
    text
  end

  def request(method, **params)
    post(id: id = @count += 1, method:, params:)
    receive { |message| message["id"] == id && !message.key?("method") }["result"]
  end

  def post(**message)
    body = JSON.generate({ jsonrpc: "2.0", **message })
    @server.write("Content-Length: #{body.bytesize}\r\n\r\n#{body}")
  end

  def frame = @server.read(@server.gets("\r\n\r\n")[/\d+/].to_i)

  def receive
    loop do
      message = JSON.parse(frame)
      return message if yield message

      post(id: message["id"], result: nil) if message["id"] && message["method"]
    end
  end
end
