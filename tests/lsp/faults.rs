//! The server keeps talking, and leaves nothing behind.

use serde_json::json;

use super::client::{Client, frame};
use super::*;

#[test]
fn malformed_frames_get_an_error_and_the_session_goes_on() {
    let sandbox = shop();
    let mut client = Client::start(&sandbox);
    let deep = "[".repeat(100_000);
    let bodies: [&[u8]; 8] = [
        b"{",
        b"[]",
        b"",
        b"\xff\xfe",
        b"{\"a\":1}",
        b"\"\\ud83d\"",
        deep.as_bytes(),
        br#"{"id":"x","method":7}"#,
    ];
    for body in bodies {
        client.send_bytes(&frame(body));
    }
    client.send_bytes(
        b"garbage\r\n\r\nContent-Length: many\r\n\r\nContent-Length: 2\r\n\r\n{\"too\": \"long\"}",
    );
    client.send_bytes(&frame(&vec![b' '; (64 << 20) + 1]));
    let lower_case = br#"{"jsonrpc":"2.0","id":"y","method":"no/such/method"}"#;
    client.send_bytes(&frame(lower_case).to_ascii_lowercase());

    for (id, code) in [(json!(null), -32700), (json!("x"), -32600), (json!("y"), -32601)] {
        client.wait("an error", |client| client.find(|it| it["id"] == id && it["error"]["code"] == code));
    }
    let by_name =
        |it: &serde_json::Value| it["error"]["message"] == "the message is over the limit of 64 MiB";
    client.wait("the refusal", |client| client.find(by_name));
    client.notify("no/such/notification", json!({}));
    assert_eq!(client.request("textDocument/hover", json!({ "position": -1 }))["error"]["code"], -32602);
    assert_eq!(client.execute("deflake.run", json!("x"))["error"]["code"], -32602);
    assert_eq!(client.execute("rubyLsp.runTest", json!({}))["error"]["code"], -32602);
    assert_eq!(client.titles(INVOICE).len(), 4);

    assert_eq!(client.request("shutdown", json!(null)).get("error"), None);
    client.notify("exit", json!(null));
    assert_eq!(client.exit_code(), Some(0));
}

#[test]
fn lenses_come_from_the_latest_buffer_however_odd() {
    let sandbox = shop();
    let mut client = Client::start(&sandbox);
    let saved = client.open(INVOICE);
    for count in 1..=200 {
        client.edit(INVOICE, &format!("{}{saved}", "\n".repeat(count)));
    }
    assert_eq!(client.titles(INVOICE).last().unwrap(), "208 Deflake this test");

    client.edit(INVOICE, &saved.replace("to eq(\"5 USD\")", "to eq("));
    assert_eq!(client.titles(INVOICE).len(), 4);
    for deep in ["[".repeat(20_000), "a + ".repeat(50_000), "describe('a') {".repeat(3000)] {
        client.edit(INVOICE, &format!("{saved}{deep}"));
        assert!(client.titles(INVOICE).contains(&"8 Deflake this test".into()));
    }

    client.edit(INVOICE, "describe 'é' do\n  it '😀' do\n  end\nend");
    let lenses =
        client.request("textDocument/codeLens", json!({ "textDocument": { "uri": client.uri(INVOICE) } }));
    assert_eq!(lenses["result"][2]["range"]["end"], json!({ "line": 1, "character": 12 }));
    assert_eq!(client.hover(INVOICE, 1 << 32), "");
}

#[test]
fn buffers_that_are_not_files_and_deleted_files_get_a_message() {
    let sandbox = shop();
    let mut client = Client::start(&sandbox);
    for uri in ["untitled:Untitled-1", "git:/spec/invoice_spec.rb?ref=HEAD", "file:///%FF%00_spec.rb"] {
        client.open_as(uri, &sandbox.read(INVOICE));
        assert_eq!(
            client.request("textDocument/codeLens", json!({ "textDocument": { "uri": uri } }))["result"],
            json!([])
        );
        client.execute("deflake.run", json!({ "uri": uri }));
        client.message(&format!("{uri} is not a file on disk"));
    }
    client.open(INVOICE);
    std::fs::remove_dir_all(sandbox.root.join("spec")).unwrap();
    client.click(INVOICE, 4, "Deflake this test");
    client.message("invoice_spec.rb: is it saved?");
}

#[test]
fn rapid_clicks_and_cancels_leave_a_working_server() {
    let sandbox = shop();
    let mut client = Client::start(&sandbox);
    for round in 0..60 {
        let file = [ENDLESS, INVOICE][round % 2];
        client.execute("deflake.run", json!({ "uri": client.uri(file), "line": 4 }));
        if round % 3 == 2 {
            client.execute("deflake.cancel", json!({}));
        }
    }
    for _ in 0..20 {
        client.execute("deflake.run", json!({ "uri": client.uri(INVOICE), "line": 8 }));
    }
    client.lens(INVOICE, 8, "stable: 0 of 10");
    client.lens(ENDLESS, 4, "Deflake this test");
}

#[test]
fn however_the_editor_goes_no_test_process_stays() {
    let sandbox = shop();
    for ending in ["shutdown", "exit", "close", "TERM", "HUP", "KILL"] {
        let mut client = Client::start(&sandbox);
        client.click(ENDLESS, 4, "Deflake this test");
        let pids = endless_processes(&sandbox);
        match ending {
            "shutdown" => drop(client.request("shutdown", json!(null))),
            "exit" => client.notify("exit", json!(null)),
            "close" => client.close_input(),
            signal => drop(sandbox.shell(&format!("kill -{signal} {}", client.server.id())).exits(0)),
        }
        wait_until_gone(&sandbox, &pids);
        if !["shutdown", "KILL"].contains(&ending) {
            assert_eq!(client.exit_code(), Some(1), "{ending}");
        }
    }
}
