//! Uncaught exceptions and console errors in a trace.

use std::sync::LazyLock;

use regex::Regex;

use super::{Signal, Weight, kinds, network};
use crate::diagnose::Class::Product;
use crate::diagnose::quote;
use crate::diagnose::scene::{Scene, Tie};
use crate::diagnose::trace::Complaint;

/// The last ones before the failure.
const COMPLAINTS_READ: usize = 30;

/// What a framework logs when it has caught a crash.
static CRASH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)hydrat|content security policy|\b(Type|Reference|Range|Syntax)Error\b|uncaught|unhandled",
    )
    .unwrap()
});

pub fn signals(scene: &Scene) -> Vec<Signal> {
    // The browser logs every failed request, which the network log has already.
    let is_news =
        |it: &&Complaint| it.time <= scene.seen_at && !it.text.starts_with("Failed to load resource");
    scene
        .trace
        .complaints
        .iter()
        .rev()
        .filter(is_news)
        .take(COMPLAINTS_READ)
        .map(|it| judge(scene, it))
        .collect()
}

fn judge(scene: &Scene, complaint: &Complaint) -> Signal {
    let (kind, verb, weight) = match complaint.is_uncaught {
        true => (&kinds::PAGE_ERROR, "threw", Weight::Strong),
        false if CRASH.is_match(&complaint.text) => (&kinds::CONSOLE_ERROR, "logged", Weight::Fair),
        false => (&kinds::CONSOLE_ERROR, "logged", Weight::Context),
    };
    let mut detail = format!("the page {verb} {}", quote(&complaint.text));
    let mut tie = scene.tie_of_complaint(complaint);
    if let Some(request) = scene.request_behind(complaint) {
        detail += &format!(" right after {} failed", request.label());
        // Where the request is not the app's fault, neither is the failure, though the page could take it better.
        let cause = network::judge(scene, request);
        let is_the_apps = cause.is_lead() && cause.classes.contains(&Product);
        let request_tie = scene.tie_of_request(request);
        if !is_the_apps && request_tie >= Tie::Likely && cause.is_lead() || request.is_mocked {
            tie = tie.min(Tie::Possible);
        } else if !is_the_apps || cause.classes.len() > 1 {
            tie = tie.min(Tie::Likely);
        }
    }
    Signal::new(kind, &complaint.source, detail)
        .weighing(weight, &[Product])
        .about(kinds::PAGE_ERROR.name)
        .tied(tie)
}
