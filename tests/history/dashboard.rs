//! `deflake report`, in each format.

use super::*;

/// "pays" is flaky on worker 2 until the commit "fixed"; "ships" once; "broken" always fails.
fn with_a_past() -> Sandbox {
    let quarantine = "[[test]]\nfile = \"spec/a_spec.rb\"\nname = \"ships\"\nowner = \"@acme/post\"\nticket = \"T-7\"\n\
                      reason = \"slow\"\nadded = 2020-01-01\nuntil = 2999-01-01\n";
    let sandbox = Sandbox::new(&[("deflake.quarantine.toml", quarantine)]);
    for run in 0..14 {
        let (commit, day) = if run < 10 { ("old", "2020-03-01") } else { ("fixed", "2020-03-04") };
        let pays = if run < 10 && run % 2 == 1 { "FFP" } else { "P" };
        let tests =
            [("pays", pays), ("ships", if run == 0 { "F" } else { "P" }), ("broken", "F"), ("adds", "P")];
        let (worker, run) = (if pays == "P" { "1" } else { "2" }, run.to_string());
        import(&sandbox, &tests, &["--commit", commit, "--at", day, "--run", &run, "--worker", worker]);
    }
    sandbox
}

fn report(sandbox: &Sandbox, format: &str) -> Ran {
    sandbox.deflake(&["report", "--format", format]).exits(0)
}

/// Opens the page in Chromium, runs `script` after the page's own, and returns what that gave.
fn in_chromium(sandbox: &Sandbox, script: &str) -> Value {
    let probe = format!(
        "<script>addEventListener('load', () => {{ document.body.textContent = \
         'RESULT' + JSON.stringify((() => {{ {script} }})()) + 'RESULT'; }});</script></body>"
    );
    sandbox.write("page.html", report(sandbox, "html").stdout.replace("</body>", &probe));
    let mut chromium = sandbox.command("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--dump-dom",
    ]);
    chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile", "page.html"]);
    let page = Ran::of(&mut chromium).exits(0).prints("RESULT").stdout;
    let encoded = page.split("RESULT").nth(1).unwrap();
    serde_json::from_str(&encoded.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")).unwrap()
}

#[test]
fn text_markdown_and_metrics_rank_by_flaky_runs() {
    let sandbox = with_a_past();
    let text = report(&sandbox, "text")
        .prints("2 flaky tests in 6 of 14 runs (43%). Retries: 10. Time lost: 21.0s.")
        .prints("1. pays  spec/a_spec.rb\n   flaky in 5 of 14 runs: 36% (95%: 16% to 61%); retries: 10; time lost: 20.0s")
        .prints("clusters on worker 2 (5 of 5, elsewhere 0 of 9)")
        .prints("timeline: ~.  old to fixed, last flaky on old")
        .prints("2. ships  spec/a_spec.rb  (quarantined)")
        .prints("60%  6 of 10")
        .prints("0%  0 of 4")
        .prints("- ships  @acme/post, T-7, until 2999-01-01");
    assert!(!text.stdout.contains("broken") && !text.stdout.contains("adds"), "{}", text.stdout);
    report(&sandbox, "markdown")
        .prints("| `pays` `spec/a_spec.rb` | 5 of 14 | 36% (16% to 61%) | 10 | 20.0s |")
        .prints("| 2020-03-04 | 0 of 4 | 0% | 0% |");
    let metrics = report(&sandbox, "openmetrics").prints("\ndeflake_flaky_runs 6\n").prints(
        "\ndeflake_test_flaky_runs{key=\"spec/a_spec.rb::pays\",file=\"spec/a_spec.rb\",name=\"pays\"} 5\n",
    );
    assert!(metrics.stdout.ends_with("\n# EOF\n"));
    sandbox.deflake(&["report", "--top", "1"]).exits(0).prints("And 1 more");
    sandbox.deflake(&["report", "--since", "14d"]).exits(0).prints("No runs");
}

#[test]
fn the_page_has_charts_a_filter_and_sorting_and_keeps_names_as_text() {
    let sandbox = with_a_past();
    import(&sandbox, &[(HOSTILE, "FP")], &["--commit", "\"><b id=forged>", "--at", "2020-03-05"]);
    let seen = in_chromium(
        &sandbox,
        r##"const all = (selector) => [...document.querySelectorAll(selector)];
        const names = () => all("#leaders tbody tr").filter((row) => row.offsetHeight).map((row) => row.querySelector("b").textContent);
        const type = (text) => { filter.value = text; filter.dispatchEvent(new Event("input")); return names(); };
        const ranked = names(), filtered = type("SHIPS"), count = shown.value;
        type(""); all("th button")[1].click();
        return { ranked, filtered, count, byRate: names(), title: document.title, forged: all("img, #forged").length,
                 bars: all("#trend rect").map((bar) => Math.round(bar.getBBox().height)),
                 timeline: all("#leaders tbody tr")[1].querySelectorAll("i[title]").length,
                 loads: all("[src], [href]").length + performance.getEntriesByType("resource").length };"##,
    );
    let hostile = seen["ranked"][1].as_str().unwrap();
    assert!(hostile.contains("</td><img src=x onerror="), "{seen}");
    let expected = serde_json::json!({
        "ranked": ["pays", hostile, "ships"], "filtered": ["ships"], "count": "1 of 3", "byRate": [hostile, "pays", "ships"],
        "title": "Flaky tests", "forged": 0, "bars": [84, 3, 140], "timeline": 2, "loads": 0,
    });
    assert_eq!(seen, expected);
}

#[test]
fn names_stay_text_in_every_other_format() {
    let sandbox = Sandbox::new(&[]);
    import(&sandbox, &[(HOSTILE, "FP")], &["--commit", HOSTILE, "--worker", HOSTILE]);
    let own_colours = regex::Regex::new("\u{1b}\\[\\d+m").unwrap();
    for command in
        [&["history"][..], &["report"], &["report", "-f", "markdown"], &["report", "-f", "openmetrics"]]
    {
        let mut coloured = sandbox.command(crate::support::BINARY);
        let output =
            Ran::of(coloured.args(command).env("CLICOLOR_FORCE", "1")).exits(0).prints("stop").stdout;
        assert_inert(&own_colours.replace_all(&output, ""));
    }
    let markdown = report(&sandbox, "markdown").stdout;
    let row = markdown.lines().find(|line| line.contains("stop")).unwrap();
    assert!(row.matches('|').count() == 8 && !row.contains("<img") && !row.contains("]("), "{row}");

    let sample = regex::Regex::new(r#"^\w+(\{(\w+="([^"\\]|\\[\\"n])*",?)+\})? [\d.]+$"#).unwrap();
    for line in report(&sandbox, "openmetrics").stdout.lines().filter(|line| !line.starts_with("# ")) {
        assert!(sample.is_match(line), "{line}");
    }
    assert_eq!(history(&sandbox).json()[0]["name"], HOSTILE);
}
