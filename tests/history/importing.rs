//! `deflake import`, on what real runners write.

use std::collections::BTreeMap;

use super::*;
use crate::support::BINARY;

fn imported(report: &str) -> (Sandbox, Ran) {
    let sandbox = Sandbox::new(&[]);
    let ran = sandbox.deflake(&["import", report, "--commit", "c0ffee0"]).exits(0);
    (sandbox, ran)
}

fn stories_of(xml: &str) -> Vec<String> {
    let sandbox = Sandbox::new(&[("report.xml", xml)]);
    sandbox.deflake(&["import", "report.xml"]).exits(0);
    stories(&sandbox)
}

#[test]
fn every_sample_has_its_right_reading() {
    let readings = std::fs::read_to_string(sample("readings.tsv")).unwrap();
    let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for line in readings.lines().filter(|line| !line.starts_with('#')) {
        let [file, story, name] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        files.entry(file).or_default().push(format!("{name}: {story}"));
    }
    assert_eq!(files.len(), 18);
    for (file, expected) in files {
        let mut found = stories(&imported(&sample(file)).0);
        for reading in expected {
            let index = found.iter().position(|story| story.ends_with(&reading));
            found.remove(index.unwrap_or_else(|| panic!("{file}: no {reading:?} in {found:#?}")));
        }
        assert!(found.is_empty(), "{file}: {found:?}");
    }
}

#[test]
fn surefire_and_go_repeat_their_tests_in_their_own_ways() {
    let surefire = r#"<testsuite xmlns:xsi="x" xsi:noNamespaceSchemaLocation="surefire-test-report.xsd" name="shop.CartTest" tests="5" failures="4">
        <testcase name="adds" classname="shop.CartTest" time="1,200.5"><flakyError type="java.io.IOException"><stackTrace>boom</stackTrace></flakyError></testcase>
        <testcase name="pays" classname="shop.CartTest"><failure message="no"/><rerunFailure/><rerunError/></testcase></testsuite>"#;
    assert_eq!(stories_of(surefire), ["shop.CartTest#adds: FP", "shop.CartTest#pays: FFF"]);

    let go = r#"<testsuites><testsuite name="shop/cart" id="0">
        <testcase classname="shop/cart" name="TestAdd"><failure message="Failed">=== RUN TestAdd</failure></testcase>
        <testcase classname="shop/cart" name="TestPay"/><testcase classname="shop/cart" name="TestAdd"/></testsuite>
        <testsuite name="shop/tax" id="1"><testcase classname="shop/tax" name="TestAdd"/></testsuite></testsuites>"#;
    assert_eq!(stories_of(go), ["shop/cart.TestAdd: FP", "shop/cart.TestPay: P", "shop/tax.TestAdd: P"]);
}

#[test]
fn twins_that_swap_places_are_not_flaky() {
    let sandbox = Sandbox::new(&[]);
    import(&sandbox, &[("same", "P"), ("same", "F")], &["--commit", "a"]);
    import(&sandbox, &[("same", "F"), ("same", "P")], &["--commit", "a"]);
    assert_eq!(stories(&sandbox), ["same: PP", "same: FF"]);
}

#[test]
fn a_failure_in_one_browser_is_no_flake() {
    let suite = |project, mark| {
        format!(
            r#"<testsuite name="a.spec.ts" hostname="{project}"><testcase name="opens" classname="a.spec.ts">{mark}</testcase></testsuite>"#
        )
    };
    let failure = "<failure message=\"a.spec.ts:3:1 opens\" type=\"FAILURE\">[webkit] › a.spec.ts:3:1 › opens\n\n Error: blank</failure>";
    let sandbox = Sandbox::new(&[]);
    sandbox.write(
        "r.xml",
        format!(r#"<testsuites id="">{}{}</testsuites>"#, suite("firefox", ""), suite("webkit", failure)),
    );
    sandbox.deflake(&["import", "r.xml"]).exits(0);
    assert_eq!(stories(&sandbox), ["opens [firefox]: P", "opens [webkit]: F"]);
    assert_eq!(history(&sandbox).entry("webkit")["attempts"][0]["message"], "Error: blank");
}

#[test]
fn failures_have_a_class_and_a_message() {
    for (file, name, class, message) in [
        ("playwright/report.json", "times out once", Some("timeout"), "Test timeout of 1000ms exceeded."),
        ("playwright/report.json", "saves", Some("teardown"), "Error: could not clean up"),
        (
            "minitest/run1/TEST-Minitest-Result.xml",
            "discount",
            Some("assertion"),
            "Expected: 80\n  Actual: 90",
        ),
        (
            "minitest/run1/TEST-Minitest-Result.xml",
            "test_saves",
            Some("teardown"),
            "IOError: could not clean up",
        ),
        ("pytest/no-reruns.xml", "test_saves", Some("teardown"), "failed on teardown"),
        ("rspec-junit/retry.xml", "loads", None, "database is not ready"),
        ("nextest/retries.xml", "refreshes", Some("assertion"), "assertion `left == right` failed"),
    ] {
        let attempt = &history(&imported(&sample(file)).0).entry(name)["attempts"][0];
        assert_eq!(attempt["failure_class"].as_str(), class, "{file} {name}");
        assert!(attempt["message"].as_str().unwrap().starts_with(message), "{attempt}");
    }
}

#[test]
fn it_says_what_a_report_has_lost() {
    for file in ["rspec-junit/retry.xml", "rspec-json/retry.json", "jest/junit.xml", "playwright/junit.xml"] {
        imported(&sample(file)).1.says("retries are lost");
    }
    for file in ["rspec-json/retry-verbose.json", "playwright/report.json", "nextest/retries.xml"] {
        assert_eq!(imported(&sample(file)).1.stderr, "", "{file}");
    }
    imported(&sample("rspec-junit/load-error.xml")).1.says("load-error.xml holds no test");
    imported(&sample("rspec-json/load-error.json")).1.says("spec/broken_spec.rb").says("holds no test");
}

#[test]
fn importing_again_changes_nothing() {
    let sandbox = Sandbox::new(&[("lib/a.rb", "")]);
    sandbox.commit();
    import(&sandbox, &[("adds", "FP")], &[]);
    let once = history(&sandbox).stdout;
    sandbox.write("lib/a.rb", "# edited");
    sandbox.shell("tr '\\n' ' ' < report.xml > copy.xml").exits(0);
    sandbox.deflake(&["import", "copy.xml", "report.xml"]).exits(0).prints("0 new attempts");
    assert_eq!(history(&sandbox).stdout, once);

    import(&sandbox, &[("adds", "FP")], &["--run", "another"]);
    assert_eq!(stories(&sandbox), ["adds: FP", "adds: FP"]);
}

#[test]
fn a_bad_file_is_named_and_records_nothing() {
    let whole = junit(&[("first", "P"), ("second", "P")]);
    let sandbox =
        Sandbox::new(&[("cut.xml", &whole[..whole.len() - 20]), ("empty.xml", ""), ("page.xml", "<html/>")]);
    sandbox.write("package.json", r#"{"name": "shop"}"#);
    for file in ["cut.xml", "empty.xml", "page.xml", "package.json", "missing.xml"] {
        sandbox.deflake(&["import", file]).exits(2).says(file);
    }
    assert!(stories(&sandbox).is_empty());
    assert!(!sandbox.root.join(".deflake").exists());

    sandbox.write("good.xml", junit(&[("third", "P")]));
    sandbox.deflake(&["import", "cut.xml", "good.xml"]).exits(2).says("cut.xml");
    assert_eq!(stories(&sandbox), ["third: P"]);
}

#[test]
fn files_as_people_save_them_read_the_same() {
    for file in ["minitest/run1/TEST-Minitest-Result.xml", "playwright/junit.xml", "jest/results.json"] {
        let messages = |sandbox: &Sandbox| {
            let entries = history(sandbox).json();
            let attempts =
                entries.as_array().unwrap().iter().flat_map(|entry| entry["attempts"].as_array().unwrap());
            (stories(sandbox), attempts.map(|attempt| attempt["message"].clone()).collect::<Vec<_>>())
        };
        let clean = messages(&imported(&sample(file)).0);
        let text =
            format!("\u{feff}{}", std::fs::read_to_string(sample(file)).unwrap().replace('\n', "\r\n"));
        for bytes in [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()] {
            let sandbox = Sandbox::new(&[]);
            sandbox.write("mý report", bytes);
            sandbox.shell(&format!("cat 'mý report' | '{BINARY}' import /dev/stdin")).exits(0);
            assert_eq!(messages(&sandbox), clean, "{file}");
        }
    }
}

#[test]
fn the_order_of_json_keys_does_not_matter() {
    let file = sample("rspec-json/retry-verbose.json");
    let report: Value = serde_json::from_str(&std::fs::read_to_string(&file).unwrap()).unwrap();
    let reversed =
        ["summary", "examples", "messages"].map(|key| format!("{key:?}: {}", report[key])).join(",");
    assert_eq!(stories_of(&format!("{{{reversed}}}")), stories(&imported(&file).0));
}

#[test]
fn defaults_come_from_ci_and_flags_outrank_them() {
    let sandbox = Sandbox::new(&[("a.xml", &junit(&[("a", "P")])), ("b.xml", &junit(&[("b", "P")]))]);
    let in_ci = |arguments: &[&str]| {
        let variables = [("CI_COMMIT_SHA", "feed123"), ("CI_PIPELINE_ID", "77"), ("CI_NODE_INDEX", "2")];
        Ran::of(sandbox.command(BINARY).envs(variables).args(arguments)).exits(0)
    };
    in_ci(&["import", "a.xml"]);
    in_ci(&[
        "import",
        "b.xml",
        "--commit",
        "beef",
        "--run",
        "r",
        "--worker",
        "w",
        "--platform",
        "p",
        "--at",
        "2020-02-03",
    ]);
    let facts = |name| {
        let entry = history(&sandbox).entry(name);
        let attempt = &entry["attempts"][0];
        format!("{} {} {}", entry["commit"], attempt["run"], attempt["worker"])
    };
    assert_eq!([facts("a"), facts("b")], [r#""feed123" "77" "2""#, r#""beef" "r" "w""#]);
    let second = sandbox.deflake(&["history", "--commit", "be", "-f", "json"]).json();
    assert_eq!(
        (second.as_array().unwrap().len(), &second[0]["attempts"][0]["at"]),
        (1, &"2020-02-03T00:00:00Z".into())
    );
    sandbox
        .deflake(&["history", "--test", "::b"])
        .exits(0)
        .prints("- b  spec/a_spec.rb\n  stable-pass  beef");
}

#[test]
fn the_text_lists_tests_that_failed_first() {
    let sandbox = Sandbox::new(&[]);
    import(&sandbox, &[("a", "P"), ("b", "FP"), ("c", "P"), ("d", "F")], &[]);
    let text = sandbox.deflake(&["history"]).exits(0).stdout;
    let names: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("- ")?.split(' ').next()).collect();
    assert_eq!(names, ["b", "d", "a", "c"]);
}

#[test]
fn another_machines_paths_become_the_projects() {
    let sandbox = Sandbox::new(&[("test/cart.test.js", "")]);
    sandbox.deflake(&["import", &sample("jest/results.json")]).exits(0);
    assert_eq!(history(&sandbox).entry("adds an item")["key"], "test/cart.test.js::Cart adds an item");
}
