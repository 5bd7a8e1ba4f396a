//! The editor's settings, which outrank `deflake.toml`.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::job;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub runs: Option<usize>,
    pub jobs: Option<usize>,
    pub timeout: Option<Duration>,
}

impl Settings {
    pub fn for_processes(&self) -> job::Settings {
        job::Settings { jobs: self.jobs, timeout: self.timeout, ..job::Settings::default() }
    }

    /// Takes the settings bare or under `deflake`, and ignores the ones that it does not know.
    pub fn read(all: &Value) -> Result<Settings> {
        let own = all.get("deflake").unwrap_or(all);
        let given = |name: &str| own.get(name).filter(|value| !value.is_null());
        let count = |name| {
            let parse = |value: &Value| {
                let count = serde_json::from_value(value.clone()).map(NonZeroUsize::get).ok();
                count.with_context(|| {
                    format!("the setting deflake.{name} must be a whole number from 1, not {value}")
                })
            };
            given(name).map(parse).transpose()
        };
        let timeout = given("timeout").map(|value| {
            let seconds = value.as_f64().filter(|&seconds| seconds > 0.0);
            let timeout = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            timeout
                .with_context(|| format!("the setting deflake.timeout must be seconds above 0, not {value}"))
        });
        Ok(Settings { runs: count("runs")?, jobs: count("jobs")?, timeout: timeout.transpose()? })
    }
}
