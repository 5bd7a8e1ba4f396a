//! From a lens to diagnostics, with real Ruby.

use serde_json::json;

use super::client::{Client, line_of, text};
use super::*;
use crate::support::BINARY;

#[test]
fn a_click_ends_in_the_verdict_the_culprit_and_its_leak() {
    let sandbox = Sandbox::new(&[("test/tax_test.rb", TAX_TEST)]);
    let (mut client, file) = (Client::start(&sandbox), "test/tax_test.rb");
    client.open(file);
    assert_eq!(
        client.titles(file),
        ["1 Deflake this file", "4 Deflake this group", "5 Deflake this test", "10 Deflake this test"]
    );
    assert!(!sandbox.root.join(".deflake").exists(), "opening a file must only parse it");

    client.click(file, 10, "Deflake this test");
    let victim = client.diagnostic(file, 10, "order_dependent", "after test/tax_test.rb:5");
    assert_eq!(victim["source"], "deflake");
    assert!(text(&victim["message"]).contains(" of 10 runs"), "{victim}");
    assert_eq!(line_of(&victim["relatedInformation"][0]["location"]), 5);
    let leak = client.diagnostic(file, 5, "leak", "$rate");
    assert_eq!(line_of(&leak["relatedInformation"][0]["location"]), 6);

    let hover = client.hover(file, 10);
    for fact in ["of 10 failed", "TaxTest#test_reduced_rate", "State: `$rate`", "Expected: 119", "Reproduce:"]
    {
        assert!(hover.contains(fact), "no {fact:?} in {hover}");
    }
    assert_eq!(client.hover(file, 11), "");

    client.click(file, 10, " of 10 after tax_test.rb:5");
    let jump = client.wait("the jump", |client| client.all("window/showDocument").pop());
    assert_eq!((text(&jump["uri"]), &jump["selection"]["start"]["line"]), (&*client.uri(file), &json!(4)));
    client.wait("the end of the progress", |client| client.find(|it| it["params"]["value"]["kind"] == "end"));
    assert_eq!(client.all("$/progress")[0]["value"]["kind"], "begin");
    assert!(!client.all("workspace/codeLens/refresh").is_empty());
}

#[test]
fn a_clean_file_suggests_the_suite_and_the_culprit_shows_in_an_unopened_file() {
    let sandbox = shop();
    let mut client = Client::start(&sandbox);
    client.open(INVOICE);
    client.click(INVOICE, 4, "Deflake this test");
    client.lens(INVOICE, 4, "stable: 0 of 10 failed");
    assert!(client.hover(INVOICE, 4).contains("up to 28% is still possible"));

    client.click(INVOICE, 4, "Deflake against the whole suite");
    let victim = client.diagnostic(INVOICE, 4, "order_dependent", "spec/settings_spec.rb:4");
    assert_eq!(victim["relatedInformation"][0]["location"]["uri"], client.uri(SETTINGS));
    client.diagnostic(SETTINGS, 4, "leak", "Shop.@currency");
    assert!(!client.titles(INVOICE).iter().any(|title| title.starts_with("8 stable")));
}

#[test]
fn a_click_finds_a_forgotten_fixture_whose_rows_the_database_holds() {
    let app = Sandbox::copy_of("tests/fixtures/apps/rails_minitest").with_plugins();
    let class = |body: &str| format!("require 'test_helper'\nclass {body}\nend\n");
    let (victim, setter) = ("test/models/order_test.rb", "test/models/user_test.rb");
    app.write("deflake.toml", "runs = 1");
    app.write("test/test_helper.rb", app.read("test/test_helper.rb").replace("fixtures :all", ""));
    app.write(victim, class("A < ActiveSupport::TestCase\n  test('forgets') { assert User.any? }"));
    app.write(setter, class("B < ActiveSupport::TestCase\n  fixtures :users\n  test('loads') { pass }"));
    app.shell(&format!("ruby -Itest {setter}")).exits(0);
    let mut client = Client::start(&app);
    client.open(victim);

    client.click(victim, 3, "Deflake this test");

    let found = client.diagnostic(victim, 3, "fails_on_its_own", "Fails on a fresh database");
    assert!(text(&found["message"]).ends_with("(B#test_loads), through table users"), "{found}");
    assert_eq!(found["relatedInformation"][0]["location"]["uri"], client.uri(setter));
}

#[test]
fn a_group_reports_its_own_tests_in_both_frameworks() {
    let minitest = format!("{TAX_TEST}\nclass OtherTest < Minitest::Test\n  def test_fails = flunk\nend\n");
    let spec = "require 'minitest/autorun'\ndescribe 'A' do\n  it('fails') { flunk }\nend\ndescribe 'B' do\n  it('passes') { pass }\nend\n";
    let rspec =
        spec.replace("require 'minitest/autorun'", "").replace("flunk", "raise").replace("pass }", "}");
    let sandbox = Sandbox::new(&[
        ("test/tax_test.rb", &minitest),
        ("spec/a_spec.rb", spec),
        ("spec/b_spec.rb", &rspec),
    ]);
    let mut client = Client::start(&sandbox);
    client.click("test/tax_test.rb", 4, "Deflake this group");
    client.lens("test/tax_test.rb", 4, "1 failing test, 1 leak");
    client.diagnostic("test/tax_test.rb", 10, "order_dependent", "");
    assert_eq!(client.codes("test/tax_test.rb"), ["order_dependent", "leak"]);
    for file in ["spec/a_spec.rb", "spec/b_spec.rb"] {
        client.click(file, 5, "Deflake this group");
        client.lens(file, 5, "1 test stable");
        assert!(!client.titles(file).concat().contains("fails"));
    }
}

#[test]
fn a_declaration_of_several_lines_runs_its_own_test() {
    let spec = "require 'minitest/autorun'\ndescribe 'A' do\n  it('fails') { flunk }\n  it 'has a long ' \\\n     'name' do\n    pass\n  end\nend\n";
    let sandbox = Sandbox::new(&[("test/a_test.rb", spec)]);
    let mut client = Client::start(&sandbox);
    client.click("test/a_test.rb", 4, "Deflake this test");
    assert!(text(&client.message("a_test.rb:4: ")["message"]).contains("clean in 10 runs"));
    client.lens("test/a_test.rb", 4, "stable");
}

#[test]
fn hooks_answer_for_their_own_leaks_and_errors() {
    let spec = "describe 'Dark' do
  before(:context) { $theme = :dark }
  after(:context) { raise 'no cleanup' }
  it('is dark') {}
end
describe('Light') { it('is light') { expect($theme).to be_nil } }
";
    let sandbox = Sandbox::new(&[("spec/a_spec.rb", &spec.replace("raise 'no cleanup'", ""))]);
    let (mut client, file) = (Client::start(&sandbox), "spec/a_spec.rb");
    client.click(file, 1, "Deflake this file");
    client.diagnostic(file, 6, "order_dependent", "a group hook around Dark is dark");
    client.diagnostic(file, 2, "leak", "$theme");

    sandbox.write(file, spec.replace("$theme = :dark", ""));
    client.click(file, 1, "Deflake this file");
    client.diagnostic(file, 3, "failed", "no cleanup");
    assert_eq!(client.codes(file), ["failed"]);
}

#[test]
fn code_actions_offer_what_the_lenses_do() {
    let sandbox = shop();
    let mut client = Client::start(&sandbox);
    client.open(INVOICE);
    let actions = client.actions(INVOICE, 5);
    let titles: Vec<_> = actions.iter().map(|action| text(&action["title"])).collect();
    assert_eq!(
        titles,
        ["Deflake this test", "Deflake this group", "Deflake this file", "Deflake against the whole suite"]
    );
    assert_eq!(
        actions[3]["command"]["arguments"],
        json!([{ "uri": client.uri(INVOICE), "line": 4, "suite": true }])
    );
    assert!(client.actions("lib/shop.rb", 4).is_empty());

    let offered: Vec<_> =
        client.capabilities.as_object().unwrap().keys().filter(|it| it.ends_with("Provider")).collect();
    assert_eq!(
        offered,
        ["codeActionProvider", "codeLensProvider", "executeCommandProvider", "hoverProvider"]
    );
}

#[test]
fn jobs_queue_and_a_cancel_stops_the_processes() {
    let sandbox = shop();
    let mut client = Client::start(&sandbox);
    client.click(ENDLESS, 4, "Deflake this test");
    let pids = endless_processes(&sandbox);
    client.click(INVOICE, 4, "Deflake this test");
    client.click(INVOICE, 8, "Deflake this test");
    client.click(INVOICE, 8, "Queued · Cancel");
    client.lens(INVOICE, 4, "Queued");

    // Another window waits too.
    let mut other = Client::start(&sandbox);
    other.click(SETTINGS, 4, "Deflake this test");
    other.click(SETTINGS, 4, "waiting for a job in another window");

    assert_eq!(client.lens(ENDLESS, 4, "Deflaking: ")["command"], "deflake.cancel");
    client.click(ENDLESS, 4, "Cancel");
    wait_until_gone(&sandbox, &pids);
    client.lens(INVOICE, 4, "stable");
    assert_eq!(client.titles(ENDLESS)[2..], ["4 Deflake this test"]);
    assert_eq!(client.titles(INVOICE).last().unwrap(), "8 Deflake this test");

    client.click(ENDLESS, 4, "Deflake this test");
    let pids = endless_processes(&sandbox);
    let token = client.all("window/workDoneProgress/create").pop().unwrap();
    client.notify("window/workDoneProgress/cancel", token);
    wait_until_gone(&sandbox, &pids);
}

#[test]
fn the_lens_shows_failures_so_far_and_the_time_left() {
    let test = r#"require "minitest/autorun"
class SlowTest < Minitest::Test
  def test_fails_then_waits
    File.write("../count", "x", mode: "a")
    sleep 600 if File.size("../count") > 3
    flunk
  end
end
"#;
    let sandbox = Sandbox::new(&[("test/slow_test.rb", test)]);
    let mut client = Client::start(&sandbox);
    client.click("test/slow_test.rb", 3, "Deflake this test");
    let lens = client.lens("test/slow_test.rb", 3, "3/10, 3 failed, ");
    assert!(text(&lens["title"]).ends_with("s left · Cancel"), "{lens}");
    client.execute("deflake.cancel", json!(null));
    client.lens("test/slow_test.rb", 3, "fails 3 of 3, stopped early");
}

#[test]
fn settings_reach_the_job() {
    let sandbox = shop();
    let mut client = Client::start(&sandbox);
    let configure = |client: &Client, settings| {
        client.notify("workspace/didChangeConfiguration", json!({ "settings": { "deflake": settings } }));
    };
    configure(&client, json!({ "runs": "many" }));
    client.message("deflake.runs must be a whole number");
    configure(&client, json!({ "runs": 3, "jobs": 2, "timeout": null }));
    client.click(INVOICE, 4, "Deflake this test");
    client.lens(INVOICE, 4, "0 of 3 failed");
    configure(&client, json!({ "runs": 1, "timeout": 0.5 }));
    client.click(ENDLESS, 4, "Deflake this test");
    client.message("endless_spec.rb:4: ");
}

#[test]
fn the_nearest_project_of_a_monorepo_is_the_root() {
    let sandbox = Sandbox::new(&[
        ("deflake.toml", "runs = 5"),
        ("apps/tax/deflake.toml", "runs = 12"),
        ("apps/tax/test/tax_test.rb", TAX_TEST),
    ]);
    let file = "apps/tax/test/tax_test.rb";
    let mut client = Client::start_with(sandbox.command(BINARY), &sandbox.root, json!(null));
    client.click(file, 1, "Deflake this file");
    let victim = client.diagnostic(file, 10, "order_dependent", "after test/tax_test.rb:5");
    assert!(text(&victim["message"]).contains("of 12 runs"), "{victim}");
    Client::start(&sandbox).diagnostic(file, 10, "order_dependent", "");
}

#[test]
fn it_finds_the_projects_ruby_although_the_editors_path_has_none() {
    let sandbox = Sandbox::new(&[("test/tax_test.rb", TAX_TEST)]);
    let version = sandbox.shell("ruby -e 'print RUBY_VERSION'").exits(0).stdout;
    sandbox.write(".ruby-version", &version);
    let bin = format!("home/.rbenv/versions/{version}/bin");
    sandbox.shell(&format!("mkdir -p {bin} && ln -s \"$(command -v ruby)\" {bin}/ruby")).exits(0);
    let mut command = sandbox.command(BINARY);
    command.env_clear().env("PATH", sandbox.root.join("nothing")).env("HOME", sandbox.root.join("home"));
    command.env("SHELL", "/bin/false").env("DEFLAKE_SEEDS", "1");
    let mut client = Client::start_with(command, &sandbox.root, json!({ "runs": 10 }));
    client.click("test/tax_test.rb", 10, "Deflake this test");
    client.diagnostic("test/tax_test.rb", 10, "order_dependent", "");
}

#[test]
fn bad_input_is_a_message_that_names_the_cause() {
    let sandbox = shop();
    sandbox.write("spec/syntax_spec.rb", "describe 'A' do\n  it('a') { 1 + }\nend\n");
    sandbox.write("spec/gem_spec.rb", "require 'no_such_gem'\ndescribe('A') { it('a') {} }\n");
    let mut client = Client::start(&sandbox);
    for (path, line, words) in [
        ("spec/syntax_spec.rb", None, "syntax error"),
        ("spec/gem_spec.rb", None, "cannot load such file -- no_such_gem"),
        ("spec/missing_spec.rb", None, "missing_spec.rb"),
        (INVOICE, Some(1), "invoice_spec.rb:1"),
        (INVOICE, Some(0), "has no line 0"),
        (INVOICE, Some(99), "has no line 99"),
    ] {
        assert_eq!(
            client.execute("deflake.run", json!({ "uri": client.uri(path), "line": line })).get("error"),
            None
        );
        assert_eq!(client.message(words)["type"], 1, "{words}");
    }
    sandbox.write("deflake.toml", "rnus = 3");
    client.click(INVOICE, 4, "Deflake this test");
    assert_eq!(client.message("rnus")["type"], 1);
}

#[test]
fn an_unsaved_buffer_is_refused_and_another_is_mentioned() {
    let sandbox = shop();
    let mut client = Client::start(&sandbox);
    let saved = client.open(INVOICE);
    client.edit(INVOICE, &format!("\n\n\n\n{saved}"));
    client.click(INVOICE, 8, "Deflake this test");
    client.message("invoice_spec.rb has unsaved changes: save it");
    assert!(client.all("$/progress").is_empty());

    client.click(SETTINGS, 4, "Deflake this test");
    client.message("spec/invoice_spec.rb has unsaved changes, which this run will not see");
    client.diagnostic(SETTINGS, 4, "leak", "");
}

#[test]
fn the_suspect_shows_on_its_line_while_the_search_goes_on() {
    let waits_once_it_has_passed = "sleep 0.01 while $rate == 19 && File.exist?('../alone') && !File.exist?('../go'); \
         File.write('../alone', '') if $rate == 19; assert_equal 119,";
    let (file, source) =
        ("test/tax_test.rb", TAX_TEST.replace("assert_equal 119,", waits_once_it_has_passed));
    let order = "TaxTest#test_reduced_rate\nTaxTest#test_default_rate\n";
    let sandbox = Sandbox::new(&[(file, &source), ("order.txt", order)]);
    let mut client = Client::start(&sandbox);

    client.execute("deflake.replay", json!({ "uri": client.uri("order.txt") }));
    client.diagnostic(file, 10, "suspect", "not proved yet: TaxTest#test_reduced_rate changes $rate");
    client.diagnostic(file, 6, "suspect", "TaxTest#test_default_rate failed after it");
    sandbox.write("../go", "");

    client.diagnostic(file, 10, "order_dependent", "after test/tax_test.rb:5");
    assert_eq!(client.codes(file), ["order_dependent", "leak"]);
    assert!(client.all("window/logMessage").iter().any(|it| text(&it["message"]).starts_with("proved: ")));
}

#[test]
fn a_verdict_replaces_the_early_findings_although_its_job_has_not_ended() {
    let file = "test/tax_test.rb";
    let sandbox = Sandbox::new(&[(file, TAX_TEST), (".deflake/history.lock", "")]);
    let mut client = Client::start(&sandbox);
    // A job saves its findings first, and then waits here to make the history.
    let history = std::fs::File::open(sandbox.root.join(".deflake/history.lock")).unwrap();
    history.lock().unwrap();

    client.click(file, 10, "Deflake this test");
    client.diagnostic(file, 10, "order_dependent", "");

    assert_eq!(client.codes(file), ["order_dependent", "leak"]);
    client.lens(file, 10, "Cancel");
}
