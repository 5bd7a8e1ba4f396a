//! The flake report as one page that loads nothing. Only its filter and sorting need its script.

use std::fmt::Write;

use super::{Flakes, Leader, duration, interval, percent};
use crate::text;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

pub fn html(flakes: &Flakes) -> String {
    let summary = flakes.summary();
    let sections = [trend(flakes), leaderboard(flakes), quarantine(flakes)].concat();
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Flaky tests</title>
<style>
{STYLE}</style>
</head>
<body>
<h1>Flaky tests</h1>
<p id="summary">{summary}</p>
{sections}<script>
{SCRIPT}</script>
</body>
</html>
"#
    )
}

/// A bar for each day with runs, at its place in time.
fn trend(flakes: &Flakes) -> String {
    const LEFT: f64 = 44.0;
    const WIDTH: f64 = 950.0;
    const FLOOR: f64 = 150.0;
    const HEIGHT: f64 = 140.0;
    let (Some(first), Some(last)) = (flakes.days.keys().next(), flakes.days.keys().next_back()) else {
        return String::new();
    };
    let days = |day: jiff::civil::Date| f64::from((day - *first).get_days());
    let step = (WIDTH / (days(*last) + 1.0)).min(80.0);
    let mut out = String::from("<h2>Runs with a flaky test, by day</h2>\n");
    out += r#"<svg id="trend" viewBox="0 0 1000 175" role="img" aria-label="Share of runs with a flaky test, by day">"#;
    for level in [0.0, 0.5, 1.0] {
        let (y, label) = (FLOOR - level * HEIGHT, percent(level));
        let _ = write!(
            out,
            r#"<line x1="{LEFT}" x2="1000" y1="{y}" y2="{y}"/><text x="38" y="{}" text-anchor="end">{label}</text>"#,
            y + 4.0
        );
    }
    for (day, tally) in &flakes.days {
        let runs = tally.runs;
        // A clean day keeps a sliver, which tells it from a day without runs.
        let (x, height) = (LEFT + days(*day) * step, (runs.fraction() * HEIGHT).max(3.0));
        let _ = write!(
            out,
            r#"<rect class="{}" x="{x:.1}" y="{:.1}" width="{:.1}" height="{height:.1}"><title>{day}: {} of {} runs ({}); {} of test results</title></rect>"#,
            if runs.failures > 0 { "flaky" } else { "stable-pass" },
            FLOOR - height,
            (step * 0.85).max(0.5),
            runs.failures,
            runs.total,
            percent(runs.fraction()),
            percent(tally.tests.fraction()),
        );
    }
    let _ = write!(out, r#"<text x="{LEFT}" y="168">{first}</text>"#);
    if first != last {
        let _ = write!(
            out,
            r#"<text x="{:.1}" y="168" text-anchor="end">{last}</text>"#,
            LEFT + (days(*last) + 0.85) * step
        );
    }
    out + "</svg>\n"
}

fn leaderboard(flakes: &Flakes) -> String {
    if flakes.leaders.is_empty() {
        return String::new();
    }
    let rows: String = flakes.leaders.iter().map(row).collect();
    let numeric = ["Flaky runs", "Rate, with its 95% interval", "Retries", "Time lost"];
    let numeric = numeric.map(|title| format!("<th><button>{title}</button></th>")).concat();
    let left_out = flakes.left_out().unwrap_or_default();
    format!(
        r#"<h2>Leaderboard</h2>
<p><input id="filter" type="search" placeholder="Filter by name, file, message or worker" aria-label="Filter"> <output id="shown"></output></p>
<div class="wide"><table id="leaders">
<thead><tr><th>Test</th>{numeric}<th>By commit, oldest first</th></tr></thead>
<tbody>
{rows}</tbody>
</table></div>
<p class="aside"><i class="stable-pass"></i> passed <i class="flaky"></i> flaky <i class="stable-fail"></i> failed <i class="skipped"></i> skipped. {left_out}</p>
"#
    )
}

fn row(leader: &Leader) -> String {
    let (flakiness, rate) = (&leader.flakiness, leader.flakiness.rate());
    let (low, high) = rate.interval();
    let mut about = format!(r#"<b>{}</b>"#, escape(&leader.test.name));
    if leader.is_quarantined {
        about += r#" <span class="tag">quarantined</span>"#;
    }
    for aside in [leader.place(), leader.whereabouts()].iter().filter(|aside| !aside.is_empty()) {
        let _ = write!(about, r#"<div class="aside">{}</div>"#, escape(aside));
    }
    if !leader.message.is_empty() {
        let lines: Vec<_> = text::inert_lines(&leader.message).map(|line| escape(&line)).collect();
        let _ = write!(
            about,
            "<details><summary>Latest failure</summary><pre>{}</pre></details>",
            lines.join("\n")
        );
    }
    let marks = leader.timeline.iter().map(|state| {
        let (class, code) = (state.class.word(), escape(&state.code));
        format!(
            r#"<i class="{class}" title="{code}: {class}, failed {} of {}"></i>"#,
            state.failures, state.attempts
        )
    });
    let gauge = format!(
        r#"<svg class="gauge" viewBox="0 0 100 6" aria-hidden="true"><rect class="track" width="100" height="6"/><rect class="flaky" x="{:.1}" width="{:.1}" height="6"/></svg>"#,
        low * 100.0,
        ((high - low) * 100.0).max(1.0),
    );
    let cells = [
        (flakiness.flaky_runs as f64, format!("{} of {}", flakiness.flaky_runs, flakiness.runs)),
        (
            rate.fraction(),
            format!(r#"{} <span class="aside">{}</span>{gauge}"#, percent(rate.fraction()), interval(rate)),
        ),
        (flakiness.retries as f64, flakiness.retries.to_string()),
        (flakiness.time_lost.as_secs_f64(), duration(flakiness.time_lost)),
    ];
    let cells = cells.map(|(value, shown)| format!(r#"<td data-value="{value}">{shown}</td>"#)).concat();
    let (marks, span) = (marks.collect::<String>(), escape(&leader.strip().1));
    format!("<tr><td>{about}</td>{cells}<td>{marks}<div class=\"aside\">{span}</div></td></tr>\n")
}

fn quarantine(flakes: &Flakes) -> String {
    if flakes.quarantined.is_empty() {
        return String::new();
    }
    let mut out =
        String::from("<h2>Quarantined</h2>\n<div class=\"wide\"><table id=\"quarantined\">\n<thead><tr>");
    out.extend(
        ["Test", "Owner", "Ticket", "Reason", "Until", "History"].map(|title| format!("<th>{title}</th>")),
    );
    out += "</tr></thead>\n<tbody>\n";
    for (entry, flakiness) in &flakes.quarantined {
        let until = format!("{} ({})", entry.until, entry.time_left(flakes.today));
        let cells = [&entry.name, &entry.owner, &entry.ticket, &entry.reason, &until, &flakiness.words()];
        let _ = writeln!(out, "<tr>{}</tr>", cells.map(|cell| format!("<td>{}</td>", escape(cell))).concat());
    }
    out + "</tbody>\n</table></div>\n"
}

fn escape(text: &str) -> String {
    quick_xml::escape::escape(text::inert(text)).into_owned()
}
