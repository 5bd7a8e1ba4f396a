//! An editor in miniature.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lsp_types::Url;
use serde_json::{Value, json};

use crate::support::{BINARY, Sandbox};

pub struct Client {
    pub server: Child,
    pub capabilities: Value,
    root: PathBuf,
    input: Arc<Mutex<Option<ChildStdin>>>,
    received: Arc<Mutex<Vec<Value>>>,
    last_id: u64,
}

impl Client {
    pub fn start(sandbox: &Sandbox) -> Client {
        Client::start_with(sandbox.command(BINARY), &sandbox.root, json!({ "runs": 10 }))
    }

    pub fn start_with(command: Command, root: &Path, options: Value) -> Client {
        let literals = json!({ "codeActionKind": { "valueSet": ["quickfix"] } });
        let capabilities = json!({
            "window": { "workDoneProgress": true, "showDocument": { "support": true } },
            "workspace": { "codeLens": { "refreshSupport": true } },
            "textDocument": { "codeAction": { "codeActionLiteralSupport": literals } },
        });
        Client::start_as(capabilities, command, root, options)
    }

    pub fn start_as(capabilities: Value, command: Command, root: &Path, options: Value) -> Client {
        Client::initialized(
            command,
            root,
            json!({ "capabilities": capabilities, "initializationOptions": options }),
        )
    }

    /// On behalf of the editor that has this process id.
    pub fn start_for(process: u32, sandbox: &Sandbox) -> Client {
        Client::initialized(
            sandbox.command(BINARY),
            &sandbox.root,
            json!({ "capabilities": {}, "processId": process }),
        )
    }

    fn initialized(mut command: Command, root: &Path, mut params: Value) -> Client {
        command.args(["lsp", "--stdio"]).current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let input = Arc::new(Mutex::new(server.stdin.take()));
        let received = Arc::<Mutex<Vec<Value>>>::default();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (replies, log) = (Arc::clone(&input), Arc::clone(&received));
        std::thread::spawn(move || {
            while let Some(message) = read_message(&mut output) {
                if message.get("method").is_some() && message.get("id").is_some() {
                    let result =
                        (message["method"] == "window/showDocument").then(|| json!({ "success": true }));
                    let reply = json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
                    let replies = Arc::clone(&replies);
                    std::thread::spawn(move || write(&replies, &frame(reply.to_string().as_bytes())));
                }
                log.lock().unwrap().push(message);
            }
        });
        let mut client =
            Client { server, capabilities: Value::Null, root: root.into(), input, received, last_id: 0 };
        params["rootUri"] = client.uri("").into();
        client.capabilities = client.request("initialize", params)["result"]["capabilities"].take();
        client.notify("initialized", json!({}));
        client
    }

    pub fn uri(&self, path: &str) -> String {
        Url::from_file_path(self.root.join(path)).unwrap().into()
    }

    pub fn send_bytes(&self, bytes: &[u8]) {
        write(&self.input, bytes);
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send_bytes(&frame(
            json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string().as_bytes(),
        ));
    }

    /// The whole response.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let id = self.last_id;
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.send_bytes(&frame(request.to_string().as_bytes()));
        self.wait(method, |client| {
            client.find(|message| message["id"] == id && message.get("method").is_none())
        })
    }

    pub fn open(&self, path: &str) -> String {
        let text = std::fs::read_to_string(self.root.join(path)).unwrap();
        self.open_as(&self.uri(path), &text);
        text
    }

    pub fn open_as(&self, uri: &str, text: &str) {
        let document = json!({ "uri": uri, "languageId": "ruby", "version": 1, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
    }

    pub fn edit(&self, path: &str, text: &str) {
        let document = json!({ "uri": self.uri(path), "version": 2 });
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": [{ "text": text }] }),
        );
    }

    /// Each lens's line, from 1, and its command.
    pub fn lenses(&mut self, path: &str) -> Vec<(u64, Value)> {
        let response =
            self.request("textDocument/codeLens", json!({ "textDocument": { "uri": self.uri(path) } }));
        let lenses = response["result"].as_array().unwrap();
        lenses.iter().map(|lens| (line_of(lens), lens["command"].clone())).collect()
    }

    pub fn titles(&mut self, path: &str) -> Vec<String> {
        self.lenses(path)
            .iter()
            .map(|(line, command)| format!("{line} {}", text(&command["title"])))
            .collect()
    }

    /// Waits for a lens, and gives its command.
    #[track_caller]
    pub fn lens(&mut self, path: &str, line: u64, title: &str) -> Value {
        self.wait(&format!("the lens {title:?} on {path}:{line}"), |client| {
            let mut lenses = client.lenses(path).into_iter();
            lenses
                .find(|(at, command)| *at == line && text(&command["title"]).contains(title))
                .map(|lens| lens.1)
        })
    }

    #[track_caller]
    pub fn click(&mut self, path: &str, line: u64, title: &str) {
        let command = self.lens(path, line, title);
        assert_eq!(self.request("workspace/executeCommand", command).get("error"), None);
    }

    pub fn execute(&mut self, command: &str, argument: Value) -> Value {
        self.request("workspace/executeCommand", json!({ "command": command, "arguments": [argument] }))
    }

    pub fn hover(&mut self, path: &str, line: u64) -> String {
        let at = json!({ "textDocument": { "uri": self.uri(path) }, "position": { "line": line - 1, "character": 4 } });
        text(&self.request("textDocument/hover", at)["result"]["contents"]["value"]).into()
    }

    pub fn actions(&mut self, path: &str, line: u64) -> Vec<Value> {
        let at = json!({ "line": line - 1, "character": 0 });
        let params = json!({
            "textDocument": { "uri": self.uri(path) },
            "range": { "start": at, "end": at },
            "context": { "diagnostics": [] },
        });
        self.request("textDocument/codeAction", params)["result"].as_array().unwrap().clone()
    }

    /// As last published.
    pub fn diagnostics(&self, path: &str) -> Vec<Value> {
        let mut latest = HashMap::new();
        for mut params in self.all("textDocument/publishDiagnostics") {
            latest.insert(text(&params["uri"]).to_owned(), params["diagnostics"].take());
        }
        latest.get(&self.uri(path)).map_or(Vec::new(), |all| all.as_array().unwrap().clone())
    }

    /// Of the diagnostics as last published.
    pub fn codes(&self, path: &str) -> Vec<String> {
        self.diagnostics(path).iter().map(|it| text(&it["code"]).to_owned()).collect()
    }

    /// Waits for a diagnostic with this code on this line, whose message holds `fragment`.
    #[track_caller]
    pub fn diagnostic(&mut self, path: &str, line: u64, code: &str, fragment: &str) -> Value {
        self.wait(&format!("{code} with {fragment:?} on {path}:{line}"), |client| {
            let fits = |it: &Value| {
                it["code"] == code && line_of(it) == line && text(&it["message"]).contains(fragment)
            };
            client.diagnostics(path).into_iter().find(fits)
        })
    }

    #[track_caller]
    pub fn wait_for_no_diagnostics(&mut self, path: &str) {
        self.wait(&format!("{path} to be clear"), |client| client.diagnostics(path).is_empty().then_some(()));
    }

    /// Waits for a message to the user.
    #[track_caller]
    pub fn message(&mut self, fragment: &str) -> Value {
        self.wait(&format!("the message {fragment:?}"), |client| {
            client
                .all("window/showMessage")
                .into_iter()
                .find(|params| text(&params["message"]).contains(fragment))
        })
    }

    /// The parameters of every message of this method so far.
    pub fn all(&self, method: &str) -> Vec<Value> {
        let received = self.received.lock().unwrap();
        received.iter().filter(|message| message["method"] == method).map(|it| it["params"].clone()).collect()
    }

    pub fn find(&self, fits: impl Fn(&Value) -> bool) -> Option<Value> {
        self.received.lock().unwrap().iter().rfind(|message| fits(message)).cloned()
    }

    /// Unlike `wait_until`, it shows what the server said when it gives up.
    #[track_caller]
    pub fn wait<T>(&mut self, what: &str, mut probe: impl FnMut(&mut Client) -> Option<T>) -> T {
        let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
        loop {
            if let Some(found) = probe(self) {
                return found;
            }
            if start.elapsed() > Duration::from_secs(180) || self.server.try_wait().unwrap().is_some() {
                let last = self.find(|message| message.get("result").is_some());
                let (log, diagnostics) =
                    (self.all("window/logMessage"), self.all("textDocument/publishDiagnostics"));
                panic!(
                    "gave up waiting for {what}\n{}",
                    json!({ "log": log, "diagnostics": diagnostics, "last": last })
                );
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(50));
        }
    }

    pub fn close_input(&self) {
        self.input.lock().unwrap().take();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        crate::support::wait_until("the server ends", || self.server.try_wait().unwrap().is_some());
        self.server.wait().unwrap().code()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.close_input();
        let _ = self.server.wait();
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// From 1, of anything that has a range.
pub fn line_of(ranged: &Value) -> u64 {
    ranged["range"]["start"]["line"].as_u64().unwrap() + 1
}

pub fn frame(body: &[u8]) -> Vec<u8> {
    [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

fn write(input: &Mutex<Option<ChildStdin>>, bytes: &[u8]) {
    let _ = input.lock().unwrap().as_mut().map(|input| input.write_all(bytes));
}

fn read_message(output: &mut BufReader<impl Read>) -> Option<Value> {
    let mut header = String::new();
    while !header.ends_with("\r\n\r\n") {
        output.read_line(&mut header).ok().filter(|&bytes| bytes > 0)?;
    }
    let mut body = vec![0; header.trim().strip_prefix("Content-Length: ").unwrap().parse().unwrap()];
    output.read_exact(&mut body).ok()?;
    Some(serde_json::from_slice(&body).unwrap())
}
