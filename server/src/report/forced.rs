//! The sentences for each probe: what was forced, where, and what to change.

use super::cause::names;
use crate::model::*;

/// Follows "fails" or "can fail".
pub fn circumstance(probe: Probe) -> &'static str {
    match probe {
        Probe::Seed => "with some random values",
        Probe::Unordered => "with another order of rows or files",
        Probe::Ids => "with other ids",
        Probe::Clock => "at some times or in some zones",
        Probe::Race => "when a thread or a request is late",
        Probe::Gc => "after a garbage collection",
        Probe::Concurrent => "beside a test in another worker",
        Probe::Load => "when the machine is busy",
    }
}

pub fn summary(forced: &Forced, reproduction: Option<&Reproduction>) -> String {
    let facts = Facts(forced);
    let (what, cure) = match forced.forcing.probe {
        Probe::Seed => seed(&facts, reproduction),
        Probe::Unordered => unordered(&facts),
        Probe::Ids => ids(&facts),
        Probe::Clock => clock(&facts),
        Probe::Race => race(&facts),
        Probe::Gc => gc(&facts),
        Probe::Concurrent => concurrent(&facts),
        Probe::Load => (
            "while the machine is busy".into(),
            "Have it wait for a condition, and not for a length of time.",
        ),
    };
    let odds =
        forced.odds.map(|odds| format!(" Chance does that about once in {} times.", rounded(1.0 / odds)));
    let lead = match (forced.cures, forced.observed) {
        (true, _) => "It fails now, and passes",
        (_, true) => "It fails",
        (_, false) => "It can fail",
    };
    let unseen = if forced.observed { "" } else { " So far this has happened only when forced." };
    format!("{lead} {what}.{}{unseen} {cure}", odds.unwrap_or_default())
}

/// What follows "It fails", and the usual cure.
type Sentence = (String, &'static str);

fn seed(facts: &Facts, reproduction: Option<&Reproduction>) -> Sentence {
    let (sites, drawn) = (facts.sites(), facts.text("drawn"));
    let what = match facts.variant() {
        "" => {
            let passing = reproduction.and_then(|it| it.passing.as_ref()).map_or(0, |trial| trial.seed);
            let failing = reproduction.map_or(0, |it| it.failing.seed);
            format!("every time with seed {failing}, and passes every time with seed {passing}")
        }
        "alike" => format!("when {sites} draws the same value as an earlier draw, such as {drawn}"),
        "seed" | "lowest" | "highest" => format!("when {sites} draws {drawn}"),
        class => format!("when {sites} draws a value {class}, such as {drawn}"),
    };
    (what, "Use a fixed value or a sequence there, or fix the code that cannot handle such a value.")
}

fn unordered(facts: &Facts) -> Sentence {
    let sites = facts.sites();
    let tables: Vec<_> = facts.list("tables").iter().filter_map(|table| table.as_str()).collect();
    if facts.holds("directory") && tables.is_empty() {
        return (
            format!("when {sites} lists a directory in another order, as a file system may"),
            "Sort the listing, or have the assertion ignore its order.",
        );
    }
    let rows = if tables.is_empty() { "rows".into() } else { format!("rows of {}", tables.join(" or ")) };
    let cure = match (facts.holds("ordered"), facts.holds("limited")) {
        (true, true) => "End the order with a unique column such as id, since the LIMIT picks among ties.",
        (true, false) => "End the order with a unique column such as id, or have the assertion ignore ties.",
        (false, true) => "Give the query a total order, or a condition that only the wanted rows meet.",
        (false, false) => "Give the query a total order, or have the assertion ignore the order.",
    };
    if facts.holds("ordered") {
        (
            format!("when {rows} that tie under the ORDER BY come to {sites} in another order, as they may"),
            cure,
        )
    } else {
        (format!("when {rows} come to {sites} in another order, as they may with no ORDER BY"), cure)
    }
}

fn ids(facts: &Facts) -> Sentence {
    let moved = facts.list("moved");
    let stands = moved.iter().map(|it| {
        let owner = if it["kind"] == "table" { "the sequence of the table" } else { "FactoryBot's sequence" };
        format!("{owner} {} is at {}", it["name"].as_str().unwrap_or("?"), it["to"])
    });
    let stands = stands.collect::<Vec<_>>().join(" and ");
    let stands = if moved.is_empty() { "a sequence stands elsewhere" } else { &stands };
    let of_factories = moved.iter().all(|it| it["kind"] == "factory");
    let cure = match (facts.variant(), of_factories) {
        ("equal", true) => "Have the two sequences give values that cannot be alike, or use one sequence.",
        ("equal", false) => "Ids of two tables can be equal, so compare the records, or their types too.",
        ("carry", true) => "The sequence gains a digit there. Give the test the values that it relies on.",
        ("carry", false) => "The ids gain a digit there. Compare them as numbers, and not as text.",
        ("spelled", true) => "Use a value that the sequence can never give.",
        ("spelled", false) => "Use a number that no record can get, such as 0 or -1.",
        (_, true) => "Give the test the value that it relies on, or read it from the record.",
        (_, false) => "Use the record's own id, and not a fixed number or another record's id.",
    };
    (format!("when {stands} as {} takes a number", facts.site()), cure)
}

fn clock(facts: &Facts) -> Sentence {
    let (name, site) = (facts.variant(), facts.site());
    if let Some(unit) = name.strip_suffix(" turns") {
        let what = match (facts.text("before"), facts.text("after")) {
            (_, after) if after.is_empty() => {
                format!("when {site} reads the clock in the last instant before {unit} turns")
            }
            (before, after) if before.is_empty() => {
                format!("when {unit} turns just before {after} reads the clock")
            }
            (before, after) if before == after => {
                format!("when {unit} turns between two reads of the clock at {after}")
            }
            (before, after) if facts.holds("apart") => {
                format!("when {unit} turns after {before} reads the clock, and before {after} does")
            }
            (before, after) => format!(
                "when {before} reads the clock in the last instant before {unit} turns, and {after} reads it next"
            ),
        };
        return (what, "Freeze the time in the test, or read the clock once.");
    }
    let read = facts.0.site.as_ref().map(|site| format!(", going by the clock that {site} reads"));
    let (time, zone) = (facts.text("time").replace('T', " "), facts.text("zone"));
    (
        format!("{name} ({time} {zone}){}", read.unwrap_or_default()),
        "Freeze the time in the test, or fix the date arithmetic.",
    )
}

fn race(facts: &Facts) -> Sentence {
    const IN_THE_PAGE: &str = "Have the test wait for what the page then shows, with a matcher that waits, such as \
                               `have_text` or `have_css(count:)`, before it reads anything or goes on.";
    const WAIT: &str = "Have the test wait for the work itself, with `join`, a queue or a generous deadline, and not \
                        for a length of time.";
    let sites = facts.sites();
    let thread = match facts.text("started_at") {
        line if line.is_empty() => "another thread".into(),
        line => format!("the thread that {line} starts"),
    };
    match facts.variant() {
        "late requests" => (
            format!("when the request {}, which follows {sites}, is late", facts.text("request")),
            IN_THE_PAGE,
        ),
        "late timers" => (format!("when a timer in the page is late after {sites}"), IN_THE_PAGE),
        "late test" => (
            format!("when the test's own thread is late at {sites}, and another thread gets ahead of it"),
            "Do this before the other thread starts, or have that thread wait for it with a queue.",
        ),
        "steps" => (
            format!("when Ruby switches away from {thread} just before {sites}"),
            "Let no other thread see the work half done: put it under one lock, or signal only at its end.",
        ),
        _ => (format!("when {thread} is late at {sites}"), WAIT),
    }
}

fn gc(facts: &Facts) -> Sentence {
    let lost = match (facts.text("collected"), facts.text("made_at")) {
        (class, line) if class.is_empty() || line.is_empty() => String::new(),
        (class, line) => format!(": by then nothing refers to the {class} from {line}"),
    };
    (
        format!("when garbage is collected before {}{lost}", facts.sites()),
        "Keep a reference to the object itself for as long as it is needed.",
    )
}

fn concurrent(facts: &Facts) -> Sentence {
    let forcing = &facts.0.forcing;
    let (kind, name) =
        forcing.variant.shares.as_deref().and_then(|it| it.split_once(' ')).unwrap_or_default();
    let folder = name.strip_suffix("/*");
    let (shared, cure) = match kind {
        "port" => (format!("port {name}"), "Listen on port 0, and ask the server which port it got."),
        "key" => (
            format!("{} in Redis", folder.unwrap_or(name)),
            "Give each worker a Redis database or a namespace of its own, from TEST_ENV_NUMBER.",
        ),
        _ => (
            folder.map_or(format!("the path {name}"), |folder| format!("the folder {folder}")),
            "Give each process a path of its own, with `Dir.mktmpdir`, `Process.pid` or TEST_ENV_NUMBER.",
        ),
    };
    let other = names(forcing.partner.as_slice());
    (format!("at {} while {other} runs in another worker: both use {shared}", facts.site()), cure)
}

struct Facts<'a>(&'a Forced);

impl Facts<'_> {
    fn variant(&self) -> &str {
        &self.0.forcing.variant.name
    }

    /// A fact that the probe reported, or else a value of its variant.
    fn text(&self, key: &str) -> String {
        match self.0.facts.get(key).or(self.0.forcing.variant.values.get(key)) {
            Some(serde_json::Value::String(text)) => text.clone(),
            other => other.map(ToString::to_string).unwrap_or_default(),
        }
    }

    fn holds(&self, key: &str) -> bool {
        self.0.facts.get(key).is_some_and(|value| value == true)
    }

    fn list(&self, key: &str) -> &[serde_json::Value] {
        self.0.facts.get(key).and_then(|value| value.as_array()).map_or(&[], Vec::as_slice)
    }

    fn site(&self) -> String {
        self.0.site.as_ref().map_or("the test".into(), Place::to_string)
    }

    /// The site, and any others that it takes.
    fn sites(&self) -> String {
        let all = self
            .0
            .forcing
            .sites
            .iter()
            .flatten()
            .filter(|_| self.0.forcing.sites.as_ref().is_some_and(|it| it.len() > 1));
        let others: Vec<_> =
            all.filter(|it| Some(*it) != self.0.site.as_ref()).map(Place::to_string).collect();
        if others.is_empty() { self.site() } else { format!("{} (with {})", self.site(), others.join(", ")) }
    }
}

/// To two figures.
fn rounded(number: f64) -> u64 {
    let unit = 10_f64.powf((number.log10().floor() - 1.0).max(0.0));
    ((number / unit).round() * unit) as u64
}
