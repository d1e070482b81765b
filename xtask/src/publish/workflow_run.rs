//! Posting on behalf of another workflow, whose run folder a pull request's code could have written.
//!
//! Here only the event and the API say where a report goes.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::commit::Commit;
use super::event::{agree, is_for_pull_request, listed_pr};
use super::github::{Github, query};
use super::variable;

pub struct WorkflowRun {
    event: Value,
    pub(super) head: Commit,
}

impl WorkflowRun {
    /// An unreadable event is an error, never a reason to believe the run folder.
    pub fn detect() -> Result<Option<Self>> {
        if variable("GITHUB_EVENT_NAME").as_deref() != Some("workflow_run") {
            return Ok(None);
        }
        let event = super::event::read()?;
        let head = event["workflow_run"]["head_sha"].as_str();
        let head = Commit::parse(head.context("the event file has no workflow_run.head_sha")?)?;
        Ok(Some(Self { event, head }))
    }

    pub fn url(&self) -> Option<String> {
        self.event["workflow_run"]["html_url"].as_str().map(str::to_owned)
    }

    /// Its conclusion, if it was skipped, cancelled or otherwise left without a result.
    pub fn unfinished(&self) -> Option<&str> {
        let conclusion = self.event["workflow_run"]["conclusion"].as_str();
        conclusion.filter(|conclusion| !matches!(*conclusion, "success" | "failure"))
    }

    pub fn check_measured(&self, measured: Option<&str>) -> Result<()> {
        let claim = match measured.and_then(|text| Commit::parse(text).ok()) {
            Some(commit) if commit == self.head => return Ok(()),
            Some(commit) => format!("says that it measured {commit}"),
            None => "does not say which commit it measured".to_owned(),
        };
        bail!("refusing to post: the workflow ran on {}, but the run folder {claim}", self.head)
    }

    pub(super) fn find_pr(
        &self,
        github: &Github,
        repo: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Option<u64>> {
        let run = &self.event["workflow_run"];
        if !is_for_pull_request(run) {
            return Ok(None);
        }
        if let Some(pr) = listed_pr(&self.event) {
            return Ok(Some(pr));
        }
        // The event lists nothing for a fork, and the look-up by commit may not either.
        let mut routes = vec![format!("/repos/{repo}/commits/{}/pulls?per_page=100", self.head)];
        let source = &run["head_repository"];
        let owner = source["full_name"].as_str().and_then(|name| name.split('/').next());
        let owner = source["owner"]["login"].as_str().or(owner);
        if let Some((owner, branch)) = owner.zip(run["head_branch"].as_str()) {
            let head = query(&format!("{owner}:{branch}"));
            routes.push(format!("/repos/{repo}/pulls?state=open&per_page=100&head={head}"));
        }
        for route in routes {
            let pulls = github.persist(|| github.get_if_offered(&route));
            let pulls = pulls.context("cannot look up the pull request")?;
            let mut pulls = pulls.as_array().into_iter().flatten();
            if let Some(pull) = pulls.find(|pull| is_source_of(pull, run)) {
                return Ok(pull["number"].as_u64());
            }
        }
        let head = self.head.short();
        warnings
            .push(format!("no open pull request has {head} as its head, so none got a comment"));
        Ok(None)
    }
}

/// Anyone can push another's commit to their own fork, so the hash alone does not settle it.
fn is_source_of(pull: &Value, run: &Value) -> bool {
    pull["state"] != "closed"
        && pull["head"]["sha"] == run["head_sha"]
        && agree(&pull["head"]["ref"], &run["head_branch"])
        && agree(&pull["head"]["repo"]["full_name"], &run["head_repository"]["full_name"])
}
