//! The server's commands and their arguments. Editors depend on these names.

use lsp_types::{Command, Url};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub const RUN: &str = "deflake.run";
pub const CANCEL: &str = "deflake.cancel";
pub const SHOW: &str = "deflake.show";

pub const WHOLE_SUITE: &str = "Deflake against the whole suite";

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub uri: Url,
    /// From 1. None for the whole file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    pub suite: Option<bool>,
}

/// With neither field, every job.
#[derive(Default, Serialize, Deserialize)]
pub struct Cancel {
    pub uri: Option<Url>,
    pub job: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Show {
    pub uri: Url,
    pub line: u32,
}

pub fn run(title: &str, uri: &Url, line: Option<u32>, suite: bool) -> Command {
    command(title, RUN, Run { uri: uri.clone(), line, suite: Some(suite) })
}

pub fn cancel(title: &str, uri: &Url, job: u64) -> Command {
    command(title, CANCEL, Cancel { uri: Some(uri.clone()), job: Some(job) })
}

pub fn show(title: &str, uri: &Url, line: u32) -> Command {
    command(title, SHOW, Show { uri: uri.clone(), line })
}

fn command(title: &str, name: &str, argument: impl Serialize) -> Command {
    Command::new(crate::text::inert(title), name.into(), Some(vec![json!(argument)]))
}
