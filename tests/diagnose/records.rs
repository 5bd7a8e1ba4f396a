//! Reports without traces, and the history.

use serde_json::json;

use super::{cited, diagnose};
use crate::support::Sandbox;

const REFUSED: &str = "connect ECONNREFUSED 127.0.0.1:6379";

/// One test, which passes if `failure` is empty.
fn junit(name: &str, failure: &str, seconds: usize) -> String {
    let failure =
        if failure.is_empty() { String::new() } else { format!(r#"<failure message="{failure}"/>"#) };
    format!(
        r#"<testsuite name="s" tests="1"><testcase classname="Cart" name="{name}" time="{seconds}">{failure}</testcase></testsuite>"#
    )
}

/// Imports one run for each failure and its further arguments.
fn record<'a>(project: &Sandbox, runs: impl IntoIterator<Item = (&'a str, Vec<&'a str>)>) {
    for (run, (failure, arguments)) in runs.into_iter().enumerate() {
        project.write("run.xml", junit("saves", failure, run));
        project
            .deflake(&[&["import", "run.xml", "--run", &run.to_string()], &arguments[..]].concat())
            .exits(0);
    }
}

#[test]
fn an_error_message_alone_never_classifies() {
    for (message, class) in [
        (REFUSED, "ENVIRONMENT"),
        ("UNIQUE constraint failed: users.email", "DATA"),
        ("500 Internal Server Error", "PRODUCT"),
        ("assert [2, 1] == [1, 2]", "TEST"),
    ] {
        let project =
            Sandbox::new(&[("1.xml", &junit("saves", message, 1)), ("2.xml", &junit("saves", "", 1))]);
        let got = diagnose(&project, &["1.xml", "2.xml", "./1.xml"]).entry("saves");
        assert_eq!((&got["classification"], &got["also_possible"]), (&json!("UNKNOWN"), &json!([class])));
        assert_eq!(got["determinism"], json!({ "failures": 1, "runs": 2, "commit": null }));
        assert!(got["probe"].as_str().unwrap().contains("alone 10 times"));
    }
}

#[test]
fn failures_on_one_worker_bear_out_the_message() {
    for (failing, class) in [([0, 3, 6, 9], "ENVIRONMENT"), ([0, 1, 5, 9], "UNKNOWN")] {
        let project = Sandbox::new(&[]);
        let run = |index: usize| {
            let arguments = vec!["--commit", "c0ffee0", "--worker", ["a", "b", "c"][index % 3]];
            (if failing.contains(&index) { REFUSED } else { "" }, arguments)
        };
        record(&project, (0..12).map(run));
        let got = diagnose(&project, &[]).entry("saves");
        assert_eq!(got["classification"], class);
        assert_eq!(got["quarantine_recommended"], class == "ENVIRONMENT");
        if class == "ENVIRONMENT" {
            assert_eq!(
                cited(&got, "worker_clustering")["detail"],
                "4 of 4 runs failed on worker a, and none of the other 8"
            );
        }
    }
}

#[test]
fn failures_at_midnight_bear_out_a_wrong_date() {
    let project = Sandbox::new(&[]);
    let times: Vec<_> =
        (10..22).map(|day| format!("2026-03-{day}T{}:59:00Z", if day % 4 == 0 { 23 } else { 12 })).collect();
    let wrong_date = "expected: &lt;2020-01-01&gt; but was: &lt;2020-01-02&gt;";
    record(
        &project,
        times.iter().map(|at| {
            (if at.contains("T23") { wrong_date } else { "" }, vec!["--commit", "c0ffee0", "--at", at])
        }),
    );
    let got = diagnose(&project, &[]).entry("saves");
    assert_eq!(got["classification"], "DATA");
    assert!(
        cited(&got, "date_boundary")["detail"]
            .as_str()
            .unwrap()
            .starts_with("3 of 3 runs failed within an hour of midnight")
    );
}

#[test]
fn a_failure_since_a_change_to_the_application_alone_is_the_products() {
    for (changed, class) in [("lib/cart.py", "PRODUCT"), ("tests/test_cart.py", "UNKNOWN")] {
        let project = Sandbox::new(&[("lib/cart.py", "1"), ("tests/test_cart.py", "1")]);
        let good = project.commit();
        project.write(changed, "2");
        let bad = project.commit();
        record(
            &project,
            [("", vec!["--commit", &good]), ("no", vec!["--commit", &bad]), ("no", vec!["--commit", &bad])],
        );
        assert_eq!(diagnose(&project, &[]).entry("saves")["classification"], class);
    }
}

#[test]
fn an_imported_report_counts_once_and_brings_its_commit() {
    let project = Sandbox::new(&[]);
    record(&project, ["", "", "no"].map(|failure| (failure, vec!["--commit", "c0ffee0"])));
    let got = diagnose(&project, &["run.xml"]).entry("saves");
    assert_eq!(got["determinism"], json!({ "failures": 1, "runs": 3, "commit": "c0ffee0" }));
}

#[test]
fn names_and_messages_stay_text() {
    let name = "&lt;img src=x&gt; [a](b) &#10;::error::forged &#x9b;31m";
    let project = Sandbox::new(&[("run.xml", &junit(name, "`no` | **way**", 1))]);
    let ran = project.deflake(&["diagnose", "run.xml", "--ledger"]).exits(0).prints(r"\`no\` \| \*\*way\*\*");
    for markdown in [ran.stdout, project.read("flaky-ledger.md")] {
        assert!(markdown.contains(r"\<img src=x> [a]\(b)"), "{markdown}");
        assert!(!markdown.contains("\n::") && !markdown.contains('\u{9b}'), "{markdown}");
    }
}

#[test]
fn unreadable_input_is_exit_2_and_no_failure_is_exit_0() {
    let project =
        Sandbox::new(&[("notes.txt", "hello"), ("good.xml", &junit("saves", "", 1)), ("a_test.rb", "")]);
    project.deflake(&["diagnose", "gone.json"]).exits(2).says("gone.json");
    project.deflake(&["diagnose", "good.xml", "notes.txt"]).exits(2).says("notes.txt");
    project.deflake(&["diagnose", "good.xml", "a_test.rb"]).exits(2).says("diagnose them apart");
    project.deflake(&["diagnose", "good.xml"]).exits(0).prints("No test failed");
    assert_eq!(diagnose(&project, &[]).json(), json!([]));
}
