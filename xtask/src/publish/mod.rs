//! Posting a finished report to GitHub, as one comment and a commit status for each suite,
//! and showing it in the CI job.

mod ci;
mod comment;
mod commit;
mod connection;
mod event;
mod fault;
mod github;
pub mod job;
mod marker;
mod status;
mod target;
mod workflow_run;

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;

use comment::Outcome;
use commit::Commit;
use github::Github;
use target::Target;

pub use ci::{Ci, Platform};
pub use marker::key;
pub use status::{Basis, NOT_MEASURED, Status};
pub use workflow_run::WorkflowRun;

/// The bytes that a report's Markdown may take. The rest of GitHub's 65,536 is for the marker and
/// our notes.
pub const BODY_LIMIT: usize = 64_000;

#[derive(Clone, Debug)]
pub struct Post {
    /// Which comment it is.
    pub key: String,
    /// Markdown, posted as it is.
    pub body: String,
    pub statuses: Vec<Status>,
    pub started: Timestamp,
    /// The pull request head or commit that the run says it measured.
    pub head: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Success,
    Failure,
    Error,
    /// Inconclusive, or nothing to compare with.
    Undecided,
}

#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
pub struct Destination {
    /// Repository to post to [default: from CI's variables]
    #[arg(long, value_name = "OWNER/NAME")]
    pub repo: Option<String>,
    /// Pull request to comment on [default: from CI's variables]
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(u64).range(1..))]
    pub pr: Option<u64>,
    /// Commit to set the status on [default: the one that was measured]
    #[arg(long, value_name = "COMMIT")]
    pub sha: Option<String>,
}

#[derive(Debug)]
pub struct Posted {
    /// One line for the terminal.
    pub summary: String,
    pub warnings: Vec<String>,
}

/// Fails if either the comment or the status could not be written. Posting again is always safe.
pub fn post(post: &Post, destination: &Destination) -> Result<Posted> {
    let github = Github::from_environment()?;
    let mut warnings = Vec::new();
    let target = Target::resolve(post, destination, &github, &mut warnings)?;
    let summary = match (target.pr, &target.head) {
        (Some(pr), _) => comment_and_set_status(&github, post, &target, pr, &mut warnings)?,
        (None, _) if post.statuses.is_empty() => "No pull request to comment on".to_owned(),
        (None, Some(head)) => {
            let status = status::set(&github, post, &target, head)?;
            format!("No pull request to comment on; {status}")
        }
        (None, None) => {
            return Err(anyhow!("no pull request or commit to post to; pass --pr or --sha"));
        }
    };
    Ok(Posted { summary, warnings })
}

fn comment_and_set_status(
    github: &Github,
    post: &Post,
    target: &Target,
    pr: u64,
    warnings: &mut Vec<String>,
) -> Result<String> {
    let place = format!("{}#{pr}", target.repo);
    let outcome = match comment::write(github, post, target, pr, warnings) {
        Ok(outcome) => outcome,
        Err(fault) => {
            // The status is what guards the merge, so a locked conversation must not cost it.
            let head = target
                .head
                .as_ref()
                .filter(|_| !post.statuses.is_empty() && !fault.is_rate_limit());
            let status = head.and_then(|head| status::set(github, post, target, head).ok());
            let aside = status.map(|status| format!("{status}, but ")).unwrap_or_default();
            return Err(fault).context(format!("{aside}cannot comment on {place}"));
        }
    };
    let comment = match &outcome {
        Outcome::Created => format!("Commented on {place}"),
        Outcome::Updated => format!("Updated the comment on {place}"),
        Outcome::Superseded { .. } => format!("Kept a newer run's comment on {place}"),
    };
    if post.statuses.is_empty() {
        return Ok(comment);
    }
    let Some(head) = &target.head else {
        warnings.push("no status was set, since the commit is unknown; pass --sha".to_owned());
        return Ok(comment);
    };
    if matches!(&outcome, Outcome::Superseded { head: newer } if Commit::same(newer, &target.head))
    {
        return Ok(format!("{comment}, and its status"));
    }
    let status = status::set(github, post, target, head);
    Ok(format!(
        "{comment}; {}",
        status.with_context(|| format!("{comment}, but without a status"))?
    ))
}

/// An environment variable. CI systems leave those that do not apply empty.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
