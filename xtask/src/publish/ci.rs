//! What the CI system says about the job that we run in.

use serde_json::Value;
use xshell::{Shell, cmd};

use super::variable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    GithubActions,
    Buildkite,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ci {
    /// `owner/name`.
    pub repo: Option<String>,
    pub pr: Option<u64>,
    /// The pull request's head, or the pushed commit; never a synthetic merge commit.
    pub head: Option<String>,
    pub run_url: Option<String>,
    /// Differs between jobs, and between attempts of one job.
    pub job: Option<String>,
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Platform {
    pub fn detect() -> Option<Self> {
        let known = [("GITHUB_ACTIONS", Self::GithubActions), ("BUILDKITE", Self::Buildkite)];
        let found = known.into_iter().find(|(name, _)| variable(name).as_deref() == Some("true"));
        found.map(|(_, platform)| platform)
    }
}

impl Ci {
    /// Reads variables and the event file, never the network.
    pub fn detect() -> Option<Self> {
        Some(match Platform::detect()? {
            Platform::GithubActions => {
                github_actions(&variable, &super::event::read().unwrap_or_default())
            }
            Platform::Buildkite => buildkite(&variable, checked_out_commit),
        })
    }
}

fn github_actions(variable: Variables, event: &Value) -> Ci {
    let text = |pointer: &str| Some(event.pointer(pointer)?.as_str()?.to_owned());
    let pr_of_ref = || {
        let reference = variable("GITHUB_REF")?;
        reference.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok()
    };
    // On the first three, GITHUB_SHA is a synthetic merge or the default branch's tip.
    let (pr, head) = match variable("GITHUB_EVENT_NAME").unwrap_or_default().as_str() {
        "workflow_run" => (super::event::listed_pr(event), text("/workflow_run/head_sha")),
        "issue_comment" => {
            let issue = &event["issue"];
            (issue["number"].as_u64().filter(|_| issue["pull_request"].is_object()), None)
        }
        name if name.starts_with("pull_request") || event["pull_request"].is_object() => {
            let number = event["pull_request"]["number"].as_u64().or(event["number"].as_u64());
            (number.or_else(pr_of_ref), text("/pull_request/head/sha"))
        }
        _ => (None, variable("GITHUB_SHA")),
    };
    let repo = variable("GITHUB_REPOSITORY");
    let run = variable("GITHUB_RUN_ID");
    let server = variable("GITHUB_SERVER_URL").unwrap_or_else(|| "https://github.com".to_owned());
    let run_url = (repo.as_ref().zip(run.as_ref()))
        .map(|(repo, run)| format!("{}/{repo}/actions/runs/{run}", server.trim_end_matches('/')));
    // The legs of a matrix share GITHUB_JOB; the runner's tracking id tells them apart.
    let parts = ["GITHUB_RUN_ATTEMPT", "GITHUB_JOB", "RUNNER_TRACKING_ID"].map(variable);
    let job = run.map(|run| parts.iter().flatten().fold(run, |job, part| format!("{job}/{part}")));
    Ci { repo, pr, head, run_url, job }
}

fn buildkite(variable: Variables, checked_out: fn() -> Option<String>) -> Ci {
    // Outside a pull request this is the word `false`.
    let pr = variable("BUILDKITE_PULL_REQUEST").and_then(|number| number.parse().ok());
    let is_merge = pr.is_some()
        && variable("BUILDKITE_PULL_REQUEST_USING_MERGE_REFSPEC").as_deref() == Some("true");
    // Where the test merge is built, BUILDKITE_COMMIT can be that merge.
    let proposed = variable("BUILDKITE_PULL_REQUEST_HEAD_COMMIT");
    let head = match proposed.or_else(|| variable("BUILDKITE_COMMIT")) {
        Some(commit) if commit.bytes().all(|byte| byte.is_ascii_hexdigit()) => Some(commit),
        // A build started by hand or by a schedule says `HEAD`.
        Some(_) if !is_merge => checked_out(),
        _ => None,
    };
    Ci {
        repo: variable("BUILDKITE_REPO").and_then(|url| repo_of_clone_url(&url)),
        pr,
        head,
        run_url: variable("BUILDKITE_BUILD_URL"),
        // A retry is a new job with an id of its own.
        job: variable("BUILDKITE_JOB_ID"),
    }
}

fn checked_out_commit() -> Option<String> {
    let shell = Shell::new().ok()?;
    cmd!(shell, "git rev-parse --verify HEAD").quiet().ignore_stderr().read().ok()
}

/// Takes only the path, since the rest of a clone URL may hold a password.
fn repo_of_clone_url(url: &str) -> Option<String> {
    let (_, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':')?,
    };
    let path = path.trim_matches('/');
    let mut segments = path.strip_suffix(".git").unwrap_or(path).rsplit('/');
    let (name, owner) = (segments.next()?, segments.next()?);
    Some(format!("{owner}/{name}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn variables(pairs: &[(&str, &str)]) -> impl Fn(&str) -> Option<String> {
        move |name| pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned())
    }

    #[test]
    fn only_events_without_a_pull_request_use_github_sha() {
        let pull_request = json!({"pull_request": {"number": 7, "head": {"sha": "aaaa"}}});
        let cases = [
            ("pull_request", pull_request.clone(), Some(7), Some("aaaa")),
            ("pull_request_target", pull_request, Some(7), Some("aaaa")),
            ("pull_request", Value::Null, Some(9), None),
            ("issue_comment", json!({"issue": {"number": 7, "pull_request": {}}}), Some(7), None),
            ("issue_comment", json!({"issue": {"number": 7}}), None, None),
            ("workflow_run", json!({"workflow_run": {"head_sha": "aaaa"}}), None, Some("aaaa")),
            ("merge_group", json!({}), None, Some("ffff")),
            ("schedule", json!({}), None, Some("ffff")),
        ];
        for (name, event, pr, head) in cases {
            let pairs = [
                ("GITHUB_EVENT_NAME", name),
                ("GITHUB_SHA", "ffff"),
                ("GITHUB_REF", "refs/pull/9/merge"),
            ];
            let ci = github_actions(&variables(&pairs), &event);
            assert_eq!((ci.pr, ci.head.as_deref()), (pr, head), "{name}: {event}");
        }
    }

    #[test]
    fn a_job_is_named_by_its_run_attempt_and_matrix_leg() {
        let pairs = [
            ("GITHUB_RUN_ID", "51"),
            ("GITHUB_RUN_ATTEMPT", "2"),
            ("GITHUB_JOB", "gate"),
            ("RUNNER_TRACKING_ID", "github_1f"),
        ];
        let ci = github_actions(&variables(&pairs), &Value::Null);
        assert_eq!(ci.job.as_deref(), Some("51/2/gate/github_1f"));
    }

    #[test]
    fn buildkite_words_are_not_numbers_or_commits() {
        let detect = |pr, commit, merge| {
            let pairs = [
                ("BUILDKITE_PULL_REQUEST", pr),
                ("BUILDKITE_COMMIT", commit),
                ("BUILDKITE_PULL_REQUEST_USING_MERGE_REFSPEC", merge),
            ];
            let ci = buildkite(&variables(&pairs), || Some("cccc".to_owned()));
            (ci.pr, ci.head)
        };
        assert_eq!(detect("7", "aaaa", "true"), (Some(7), Some("aaaa".to_owned())));
        assert_eq!(detect("false", "HEAD", "false"), (None, Some("cccc".to_owned())));
        assert_eq!(detect("7", "HEAD", "true"), (Some(7), None));
    }

    #[test]
    fn buildkites_test_merge_is_not_the_head() {
        let pairs = [
            ("BUILDKITE_PULL_REQUEST", "7"),
            ("BUILDKITE_PULL_REQUEST_USING_MERGE_REFSPEC", "true"),
            ("BUILDKITE_PULL_REQUEST_HEAD_COMMIT", "aaaa"),
            ("BUILDKITE_COMMIT", "ffff"),
        ];
        assert_eq!(buildkite(&variables(&pairs), || None).head.as_deref(), Some("aaaa"));
    }

    #[test]
    fn clone_urls_give_the_repository() {
        for url in [
            "git@github.com:acme/omni.git",
            "https://github.com/acme/omni",
            "https://user:secret@git.example/acme/omni.git/",
            "ssh://git@git.example:2222/acme/omni.git",
        ] {
            assert_eq!(repo_of_clone_url(url).as_deref(), Some("acme/omni"), "{url}");
        }
        assert_eq!(repo_of_clone_url("https://user:secret@git.example/omni"), None);
        assert_eq!(repo_of_clone_url("/srv/git/omni"), None);
    }
}
