//! Seeded properties of the readers. Real reports are read through the binary, in tests/history.

use proptest::prelude::*;
use quick_xml::escape::escape;

use super::*;

fn read_text(text: impl AsRef<[u8]>) -> Result<Report> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read(Utf8Path::from_path(file.path()).unwrap())
}

const SOUND: [&str; 4] = [
    r#"<testsuites name="pytest tests"><testsuite tests="1"><testcase classname="a.B" name="t" line="4"/><testcase classname="a.B" name="t"><error message="failed on teardown">a.py:3: é &amp; <![CDATA[x]]></error></testcase></testsuite></testsuites>"#,
    r#"{"messages":["RSpec::Retry: 2nd try ./a.rb:1"],"examples":[{"id":"./a.rb[1:1]","full_description":"é","status":"failed","file_path":"./a.rb","line_number":1,"run_time":1.5}],"summary":{}}"#,
    r#"{"testResults":[{"name":"/a.js","assertionResults":[{"fullName":"a","status":"failed","invocations":3,"duration":2,"retryReasons":["x"]}]}]}"#,
    r#"{"suites":[{"title":"a","file":"a","specs":[{"title":"t","file":"a","tests":[{"expectedStatus":"passed","results":[{"status":"timedOut","duration":5}]}]}]}]}"#,
];

proptest! {
    #![proptest_config(crate::testing::seeded(256))]

    #[test]
    fn damage_is_read_or_refused(which in 0..4usize, damage in crate::testing::damage()) {
        match read_text(damage.to(SOUND[which])) {
            Ok(report) => prop_assert!(report.tests.iter().all(|test| !test.attempts.is_empty() && test.twin > 0)),
            Err(error) => prop_assert!(error.to_string().starts_with("cannot read the report /")),
        }
    }

    #[test]
    fn a_report_that_is_cut_short_is_refused(which in 0..4usize, end in any::<prop::sample::Index>()) {
        let whole = SOUND[which].as_bytes();
        prop_assert_eq!(read_text(whole).unwrap().tests.len(), 1);
        prop_assert!(read_text(&whole[..end.index(whole.len())]).is_err());
    }

    #[test]
    fn any_name_survives_xml(name in r"\PC{1,30}") {
        let xml = format!(r#"<testsuite name="rspec"><testcase name="{}"/></testsuite>"#, escape(&name));
        prop_assert_eq!(&read_text(xml).unwrap().tests[0].name, &name);
    }

    #[test]
    fn twins_keep_their_numbers_in_any_order(order in Just((1..=12u32).collect::<Vec<_>>()).prop_shuffle()) {
        let example = |index| serde_json::json!({
            "id": format!("./a.rb[1:{index}]"), "full_description": "same", "status": "passed", "file_path": "./a.rb",
        });
        let json = serde_json::json!({ "examples": order.iter().map(example).collect::<Vec<_>>() });
        let twins: Vec<_> = read_text(json.to_string()).unwrap().tests.iter().map(|test| test.twin).collect();
        prop_assert_eq!(twins, order);
    }

    #[test]
    fn pytest_reruns_are_failures_however_workers_interleave(order in Just(vec![0, 0, 0, 1, 1, 2]).prop_shuffle()) {
        let cases: String = order.iter().map(|test| format!(r#"<testcase classname="a" name="t{test}"/>"#)).collect();
        let report = read_text(format!(r#"<testsuite name="pytest" tests="3">{cases}</testsuite>"#)).unwrap();
        for (name, reruns) in [("t0", 2), ("t1", 1), ("t2", 0)] {
            let test = report.tests.iter().find(|test| test.name == name).unwrap();
            let statuses: Vec<_> = test.attempts.iter().map(|attempt| attempt.status).collect();
            prop_assert_eq!(statuses, [vec![Status::Fail; reruns], vec![Status::Pass]].concat());
        }
    }
}
