//! The event that started a GitHub Actions workflow.

use anyhow::{Context, Result};
use serde_json::Value;

use super::variable;
use crate::files::{self, Kind};

pub fn read() -> Result<Value> {
    let path = variable("GITHUB_EVENT_PATH").context("GITHUB_EVENT_PATH is not set")?;
    let context = || format!("cannot read the event file {path}");
    let text = files::text(path.as_ref(), Kind::Event).with_context(context)?;
    serde_json::from_str(&text).with_context(context)
}

/// The event also lists pull requests that other repositories have open from the same branch.
pub fn listed_pr(event: &Value) -> Option<u64> {
    let run = Some(&event["workflow_run"]).filter(|run| is_for_pull_request(run))?;
    let is_ours = |pull: &&Value| {
        agree(&pull["base"]["repo"]["id"], &event["repository"]["id"])
            && agree(&pull["head"]["sha"], &run["head_sha"])
    };
    run["pull_requests"].as_array()?.iter().find(is_ours)?["number"].as_u64()
}

pub fn is_for_pull_request(run: &Value) -> bool {
    run["event"].as_str().is_none_or(|event| event.starts_with("pull_request"))
}

pub fn agree(one: &Value, other: &Value) -> bool {
    one.is_null() || other.is_null() || one == other
}
