//! The commit status, which branch protection can require.

use anyhow::{Context, Result};
use hyper::{Method, StatusCode};
use serde_json::json;

use super::commit::Commit;
use super::github::Github;
use super::target::Target;
use super::{Post, State};

const LONGEST_DESCRIPTION: usize = 140;
/// Starts the description of a suite that was left out.
pub const NOT_MEASURED: &str = "not measured";

#[derive(Clone, Debug)]
pub struct Status {
    pub key: String,
    pub state: State,
    pub description: String,
    pub basis: Basis,
}

/// What a status rests on. Another job may have measured, at the same commit, what this one left out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    Measured,
    /// It never replaces one that was measured.
    LeftOut,
    /// The others, so it is not green while one of those stays red.
    All,
}

/// Returns what was done, in words.
pub fn set(github: &Github, post: &Post, target: &Target, head: &Commit) -> Result<String> {
    let mut statuses = without_overruled(github, &post.statuses, target, head)?;
    // Should GitHub stop taking them, no earlier green is left where there is now a red.
    statuses.sort_by_key(|status| status.state == State::Success);
    let done = statuses.into_iter().map(|status| set_one(github, status, target, head));
    Ok(match &done.collect::<Result<Vec<_>>>()?[..] {
        [only] => only.clone(),
        all => format!("set {} statuses on {}", all.len(), head.short()),
    })
}

fn without_overruled<'a>(
    github: &Github,
    statuses: &'a [Status],
    target: &Target,
    head: &Commit,
) -> Result<Vec<&'a Status>> {
    let left_out = || statuses.iter().filter(|status| status.basis == Basis::LeftOut);
    let route = format!("/repos/{}/commits/{head}/statuses", target.repo);
    let newest_first = match left_out().next().map(|_| github.persist(|| github.list(&route))) {
        Some(Err(fault)) if fault.status() == Some(StatusCode::NOT_FOUND) => None,
        listed => listed.transpose().context("cannot read the commit's statuses")?,
    };
    let measured = |own: &Status| {
        let standing = newest_first.iter().flatten().find(|it| it["context"] == own.context())?;
        let description = standing["description"].as_str().unwrap_or_default();
        (!description.starts_with(NOT_MEASURED)).then_some(&standing["state"])
    };
    let stays_red = left_out().filter_map(measured).any(|state| state != "success");
    let is_set = |status: &&Status| match status.basis {
        Basis::Measured => true,
        Basis::LeftOut => measured(status).is_none(),
        Basis::All => !stays_red || status.state != State::Success,
    };
    Ok(statuses.iter().filter(is_set).collect())
}

impl Status {
    fn context(&self) -> String {
        format!("perf-gate/{}", self.key)
    }
}

fn set_one(github: &Github, own: &Status, target: &Target, head: &Commit) -> Result<String> {
    let state = match own.state {
        State::Success => "success",
        State::Failure => "failure",
        State::Error => "error",
        // Statuses have no neutral state. This one neither satisfies a check nor blames the change.
        State::Undecided => "pending",
    };
    let context = own.context();
    let mut status =
        json!({ "state": state, "context": context, "description": fit(&own.description) });
    if let Some(url) = &target.run_url {
        status["target_url"] = json!(url);
    }
    let route = format!("/repos/{}/statuses/{head}", target.repo);
    // Sending it twice does no harm: only the last status of a context counts.
    github
        .persist(|| github.send(Method::POST, &route, Some(&status)))
        .with_context(|| format!("cannot set the status of {}", head.short()))?;
    Ok(format!("set {context} to {state} on {}", head.short()))
}

/// GitHub refuses a long description, and any four-byte character.
fn fit(description: &str) -> String {
    let text = description.replace(|c: char| c.is_control() || c.len_utf8() == 4, " ");
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if text.chars().count() <= LONGEST_DESCRIPTION {
        return text;
    }
    text.chars().take(LONGEST_DESCRIPTION - 1).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptions_fit_githubs_limits() {
        assert_eq!(fit("🐌 regressed:\n\tTTFP ±3%"), "regressed: TTFP ±3%");
        assert_eq!(fit(&"é".repeat(140)), "é".repeat(140));
        assert_eq!(fit(&"é".repeat(141)), "é".repeat(139) + "…");
    }
}
