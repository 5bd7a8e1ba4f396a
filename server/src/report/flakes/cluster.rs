//! Whether a test's flaky runs gather on one worker or platform.

use std::collections::BTreeMap;
use std::fmt;

use crate::history::{Attempt, Status};
use crate::model::Rate;

pub struct Cluster {
    dimension: &'static str,
    value: String,
    here: Rate,
    elsewhere: Rate,
    /// More than chance would gather.
    is_clear: bool,
}

type Reading = fn(&Attempt) -> Option<&str>;

/// For each dimension, the value that has most of the failures and a higher rate than the rest.
pub fn find(runs: &[(&[Attempt], bool)]) -> Vec<Cluster> {
    let dimensions: [(_, Reading); 2] = [
        ("platform", |attempt| attempt.platform.as_deref()),
        ("worker", |attempt| attempt.worker.as_deref()),
    ];
    dimensions.into_iter().filter_map(|(dimension, read)| along(runs, dimension, read)).collect()
}

fn along(runs: &[(&[Attempt], bool)], dimension: &'static str, read: Reading) -> Option<Cluster> {
    let mut rates: BTreeMap<&str, Rate> = BTreeMap::new();
    for (run, is_flaky) in runs {
        // A run counts once for each value, as its retries are not independent trials.
        let mut failed: BTreeMap<&str, bool> = BTreeMap::new();
        for attempt in run.iter().filter(|attempt| attempt.status != Status::Skip) {
            if let Some(value) = read(attempt) {
                *failed.entry(value).or_default() |= *is_flaky && attempt.status.is_failure();
            }
        }
        for (value, failed) in failed {
            let rate = rates.entry(value).or_default();
            rate.total += 1;
            rate.failures += usize::from(failed);
        }
    }
    let (value, here) =
        rates.iter().max_by_key(|(_, rate)| rate.failures).map(|(value, rate)| (*value, *rate))?;
    let sum = |part: fn(&Rate) -> usize| rates.values().map(part).sum::<usize>() - part(&here);
    let elsewhere = Rate { total: sum(|rate| rate.total), failures: sum(|rate| rate.failures), skipped: 0 };
    let is_clear = here.failures >= 3
        && here.failures >= elsewhere.failures
        && here.interval().0 > elsewhere.interval().1;
    let is_only = here.failures >= 2 && elsewhere.failures == 0 && elsewhere.total > 0;
    (is_clear || is_only).then(|| Cluster { dimension, value: value.to_owned(), here, elsewhere, is_clear })
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Cluster { dimension, value, here, elsewhere, is_clear } = self;
        let claim = if *is_clear { "clusters on" } else { "so far only on" };
        write!(
            f,
            "{claim} {dimension} {value} ({} of {}, elsewhere {} of {})",
            here.failures, here.total, elsewhere.failures, elsewhere.total
        )
    }
}
