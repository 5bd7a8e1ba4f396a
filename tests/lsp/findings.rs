//! Findings last, and stay true.

use serde_json::{Value, json};

use super::client::{Client, line_of, text};
use super::*;
use crate::support::BINARY;

const STORE: &str = ".deflake/findings.json";
const NEWER_STORE: &str = r#"{"version":99,"verdicts":"unknown"}"#;
const RAFFLE: &str = "lib/raffle.rb";
const RAFFLE_SPEC: &str = "spec/raffle_spec.rb";

fn investigated_shop() -> Sandbox {
    let sandbox = shop();
    sandbox.deflake(&["spec", "-n", "10"]).exits(1);
    sandbox
}

#[test]
fn what_the_command_line_finds_shows_at_once_and_after_a_restart() {
    let sandbox = shop();
    let mut client = Client::start(&sandbox);
    client.lenses(INVOICE);
    sandbox.deflake(&["spec", "-n", "10"]).exits(1);
    let live = client.diagnostic(INVOICE, 4, "order_dependent", "settings_spec.rb:4");
    drop(client);
    assert_eq!(Client::start(&sandbox).diagnostic(INVOICE, 4, "order_dependent", ""), live);
}

#[test]
fn findings_follow_edits_go_out_of_date_and_go_with_their_test() {
    let sandbox = investigated_shop();
    let mut client = Client::start(&sandbox);
    let (invoice, settings) = (client.open(INVOICE), client.open(SETTINGS));

    client
        .edit(INVOICE, &invoice.replace("  it \"prints", "  it(\"is new\") { 1 }\n  # note\n  it \"prints"));
    client.edit(SETTINGS, &format!("\n{settings}"));
    let moved = client.diagnostic(INVOICE, 6, "order_dependent", "settings_spec.rb:5");
    assert!(!text(&moved["message"]).contains("out of date"));
    assert_eq!(line_of(&client.diagnostic(SETTINGS, 5, "leak", "")["relatedInformation"][0]["location"]), 6);

    client.edit(INVOICE, &invoice);
    client.edit(SETTINGS, &settings.replace("\"EUR\"", "\"GBP\""));
    assert_eq!(
        client.diagnostic(INVOICE, 4, "order_dependent", "out of date: the culprit changed")["severity"],
        3
    );
    client.diagnostic(SETTINGS, 4, "leak", "out of date");
    client.edit(INVOICE, &invoice.replace("500", "600"));
    client.diagnostic(INVOICE, 4, "order_dependent", "out of date: the test changed");
    client.lens(INVOICE, 4, "(out of date)");

    let lines: Vec<_> = invoice.lines().collect();
    client.edit(INVOICE, &[&lines[..3], &lines[7..]].concat().join("\n"));
    client.wait_for_no_diagnostics(INVOICE);

    // Closing without saving brings back the file on disk, and its findings.
    for file in [INVOICE, SETTINGS] {
        client.notify("textDocument/didClose", json!({ "textDocument": { "uri": client.uri(file) } }));
    }
    client.wait("a current finding", |client| {
        client.diagnostics(INVOICE).into_iter().find(|it| it["severity"] == 2)
    });
    std::fs::remove_file(sandbox.root.join(SETTINGS)).unwrap();
    client.wait_for_no_diagnostics(SETTINGS);
    client.diagnostic(INVOICE, 4, "order_dependent", "out of date");
}

#[test]
fn the_quick_fix_cures_the_victim_and_a_new_run_replaces_the_findings() {
    for line_end in ["\n", "\r\n"] {
        let sandbox = shop();
        sandbox.write(SETTINGS, sandbox.read(SETTINGS).replace('\n', line_end));
        let mut client = Client::start(&sandbox);
        let run = json!({ "uri": client.uri(INVOICE), "line": 4, "suite": true });
        client.execute("deflake.run", run.clone());
        let is_fix = |action: &serde_json::Value| action["kind"] == "quickfix";
        client.wait("the quick fix", |client| client.actions(SETTINGS, 4).into_iter().find(is_fix));
        assert!(!sandbox.read(SETTINGS).contains("Shop.currency = o"), "a fix is only proposed");

        let moved = format!("# note{line_end}{}", client.open(SETTINGS));
        client.edit(SETTINGS, &moved);
        let fix = client.actions(SETTINGS, 5).into_iter().find(is_fix).unwrap();
        assert_eq!(fix["diagnostics"][0]["code"], "leak");
        let edit = &fix["edit"]["changes"][client.uri(SETTINGS)][0];
        let mut lines: Vec<_> = moved.split(line_end).collect();
        let last = edit["range"]["end"]["line"].as_u64().unwrap() as usize;
        assert_eq!(edit["range"]["end"]["character"], lines[last].len());
        lines.splice(line_of(edit) as usize - 1..=last, [text(&edit["newText"])]);
        let fixed = lines.join(line_end);
        assert_eq!(fixed.matches('\n').count(), fixed.matches(line_end).count());
        client.edit(SETTINGS, &fixed);
        sandbox.write(SETTINGS, &fixed);
        client.diagnostic(INVOICE, 4, "order_dependent", "out of date");

        client.execute("deflake.run", run);
        client.lens(INVOICE, 4, "stable");
        client.wait_for_no_diagnostics(INVOICE);
        client.wait_for_no_diagnostics(SETTINGS);
    }
}

#[test]
fn a_file_saved_during_the_job_gives_a_finding_that_is_out_of_date() {
    let signals = tempfile::tempdir().unwrap();
    let (started, go) = (signals.path().join("started"), signals.path().join("go"));
    let gate = format!("$rate = 7; File.write({started:?}, ''); sleep 0.01 until File.exist?({go:?})");
    let gated = TAX_TEST.replace("$rate = 7", &gate);
    let sandbox = Sandbox::new(&[("test/tax_test.rb", &gated)]);
    let (mut client, file) = (Client::start(&sandbox), "test/tax_test.rb");
    client.open(file);
    client.click(file, 10, "Deflake this test");
    wait_until("the job runs", || started.exists());
    let edited = format!("# 1\n# 2\n# 3\n# 4\n# 5\n{gated}");
    client.edit(file, &edited);
    sandbox.write(file, edited);
    client.lens(file, 15, "Cancel");
    std::fs::write(go, "").unwrap();
    client.diagnostic(file, 15, "order_dependent", "out of date");
}

#[test]
fn writers_at_once_lose_nothing_and_store_no_environment_value() {
    let sandbox = Sandbox::new(&[]);
    let files: Vec<_> = (0..4).map(|index| format!("test/t{index}_test.rb")).collect();
    for file in &files {
        sandbox.write(file, TAX_TEST.replace("$rate = 7", "ENV['TOKEN'] = 'hunter2'").replace("107", "119"));
    }
    let start = |file| {
        sandbox
            .command(BINARY)
            .args([file, "-n", "2"])
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut child in files.iter().map(|file| start(file.as_str())).collect::<Vec<_>>() {
        assert_eq!(child.wait().unwrap().code(), Some(1));
    }
    let mut client = Client::start(&sandbox);
    for file in &files {
        client.diagnostic(file, 5, "leak", "TOKEN");
    }
    client.click(&files[0], 5, "Deflake this test");
    client.wait("the quick fix", |client| {
        client.actions(&files[0], 5).into_iter().find(|it| it["kind"] == "quickfix")
    });
    assert!(!sandbox.read(STORE).contains("hunter2"));
}

#[test]
fn a_newer_store_is_left_alone_and_a_damaged_one_is_replaced() {
    let sandbox = Sandbox::new(&[("test/tax_test.rb", TAX_TEST), (STORE, NEWER_STORE)]);
    let mut client = Client::start(&sandbox);
    client.message("a newer deflake wrote");
    client.click("test/tax_test.rb", 10, "Deflake this test");
    client.diagnostic("test/tax_test.rb", 10, "order_dependent", "");
    drop(client);
    assert_eq!(sandbox.read(STORE), NEWER_STORE);

    sandbox.write(STORE, r#"{"version":1,"verd"#);
    sandbox.deflake(&["test/tax_test.rb", "-n", "10"]).exits(1);
    Client::start(&sandbox).diagnostic("test/tax_test.rb", 10, "order_dependent", "");
}

#[test]
fn a_project_opened_through_a_symlink_keeps_the_editors_spelling() {
    let sandbox = investigated_shop();
    let link = sandbox.root.with_file_name("p@x (1)");
    std::os::unix::fs::symlink(&sandbox.root, &link).unwrap();
    let mut client = Client::start_with(sandbox.command(BINARY), &link, json!(null));
    let victim = client.diagnostic(INVOICE, 4, "order_dependent", "");
    assert_eq!(victim["relatedInformation"][0]["location"]["uri"], client.uri(SETTINGS));

    // VS Code escapes more than it must. A BOM and CRLF in the buffer change nothing either.
    let escaped = client.uri(INVOICE).replace('@', "%40").replace('(', "%28");
    client.open_as(&escaped, &format!("\u{feff}{}", sandbox.read(INVOICE).replace('\n', "\r\n")));
    let again = client.wait("the new spelling", |client| client.find(|it| it["params"]["uri"] == escaped));
    assert_eq!(again["params"]["diagnostics"], json!([victim]));
    assert!(client.diagnostics(INVOICE).is_empty());
}

/// Its one test fails only when a probe picks the draw.
fn raffle() -> Sandbox {
    let spec =
        "require 'raffle'\nRSpec.describe 'Raffle' do\n  it('wins') { expect(ticket).to be > 0 }\nend\n";
    Sandbox::new(&[(RAFFLE_SPEC, spec), (RAFFLE, "def ticket\n  rand(90_000)\nend\n")])
}

#[test]
fn a_lens_shows_its_verdict_first_and_then_the_site_on_its_own_line() {
    let sandbox = raffle();
    let mut client = Client::start(&sandbox);
    client.open(RAFFLE_SPEC);
    client.click(RAFFLE_SPEC, 3, "Deflake this test");
    let site = client.diagnostic(RAFFLE, 2, "seed", "Use a fixed value");
    assert_eq!(line_of(&site["relatedInformation"][0]["location"]), 3);
    client.message("a probe made 1 test fail");
    let told: Vec<_> = client.all("window/showMessage").iter().map(Value::to_string).collect();
    assert!(told[0].contains("clean in 10 runs"), "{told:?}");
    client.lens(RAFFLE_SPEC, 3, "stable: 0 of 10 failed");
}

#[test]
fn what_a_probe_finds_shows_although_it_cannot_be_stored() {
    let sandbox = raffle();
    sandbox.write(STORE, NEWER_STORE);
    let mut client = Client::start(&sandbox);
    client.click(RAFFLE_SPEC, 3, "Deflake this test");
    client.message("a probe made 1 test fail");
    assert!(client.hover(RAFFLE_SPEC, 3).contains("lib/raffle.rb:2"));
}

#[test]
fn a_culprit_that_no_run_met_is_not_given_a_rate_of_zero() {
    let test = "spec/sale_spec.rb";
    let sandbox = Sandbox::new(&[(
        test,
        "RSpec.describe 'Sale' do\n  it('is off') { expect($sale).to be_nil }\n  it('starts') { $sale = true }\nend\n",
    )]);
    sandbox.deflake(&["spec", "-n", "1"]).exits(1).prints("is off: failed 0 of 1");
    let mut client = Client::start(&sandbox);
    client.open(test);
    client.lens(test, 2, "fails after sale_spec.rb:3");
    client.diagnostic(test, 2, "order_dependent", "Passed 1 run, but fails after spec/sale_spec.rb:3");
}
