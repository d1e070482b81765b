//! Where a report goes: the repository, pull request and commit, checked before they enter a URL.

use anyhow::{Context, Result, ensure};

use super::commit::Commit;
use super::github::Github;
use super::workflow_run::WorkflowRun;
use super::{Ci, Destination, Post, variable};

pub struct Target {
    pub repo: String,
    pub pr: Option<u64>,
    pub head: Option<Commit>,
    pub run_url: Option<String>,
}

impl Target {
    pub fn resolve(
        post: &Post,
        destination: &Destination,
        github: &Github,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let (repo, pr, head, run_url) = match Ci::detect() {
            Some(ci) => (ci.repo, ci.pr, ci.head, ci.run_url),
            None => (variable("GITHUB_REPOSITORY"), None, None, None),
        };
        let repo = destination.repo.clone().or(repo);
        let repo = repo.context("no repository to post to; pass --repo OWNER/NAME")?;
        check_repo(&repo)?;
        let given = destination.sha.as_deref().map(Commit::parse).transpose().context("--sha")?;

        if let Some(run) = WorkflowRun::detect()? {
            run.check_measured(post.head.as_deref())?;
            let pr = match destination.pr {
                Some(pr) => Some(pr),
                None => run.find_pr(github, &repo, warnings)?,
            };
            let run_url = run.url().or(run_url);
            return Ok(Self { repo, pr, head: given.or(Some(run.head)), run_url });
        }
        let head = match given {
            Some(given) => {
                warnings.extend(other_commit(post, &given));
                Some(given)
            }
            None => post.head.as_deref().or(head.as_deref()).map(Commit::parse).transpose()?,
        };
        Ok(Self { repo, pr: destination.pr.or(pr), head, run_url })
    }
}

/// `--sha` decides, but a status vouches for the commit that it is on.
fn other_commit(post: &Post, given: &Commit) -> Option<String> {
    let measured = Commit::parse(post.head.as_deref()?).ok()?;
    let warning = format!("--sha is {}, but the run measured {}", given.short(), measured.short());
    (!Commit::same(&Some(measured), &Some(given.clone()))).then_some(warning)
}

fn check_repo(repo: &str) -> Result<()> {
    let is_name = |name: &str| {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        is_plain && !matches!(name, "" | "." | "..")
    };
    let is_valid =
        repo.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name));
    // The value is not repeated, since a clone URL given by mistake may hold a password.
    ensure!(is_valid, "the repository must be written OWNER/NAME, as in --repo acme/models");
    Ok(())
}
