//! Posting a stored run to a fake GitHub.

mod comments;
mod faults;
mod platforms;
mod proxy;
mod scope;
mod verdicts;

use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::github::{Github, REPO, TOKEN};
use crate::support::{Project, Ran};

const HEAD: &str = "aaaaaaa111111111111111111111111111111111";
const OTHER_HEAD: &str = "bbbbbbb222222222222222222222222222222222";
const MERGE_COMMIT: &str = "ccccccc333333333333333333333333333333333";
const MARKER: &str = "<!-- perf-gate:tts/sim -->";
const LIST: &str = "GET /repos/acme/omni/issues/7/comments";
const CREATE: &str = "POST /repos/acme/omni/issues/7/comments";
const UPDATE: &str = "PATCH /repos/acme/omni/issues/comments/";
const SET_STATUS: &str = "POST /repos/acme/omni/statuses/";

const CONFIG: &str = r#"
format = 1
default_suite = "tts"

[suite.tts]
model = "simulated-omni"
simulated = true

[[suite.tts.case]]
name = "speech"
backend = "openai-audio-speech"
concurrency = 2
requests = 4
"#;

/// A stored run of `HEAD` in the folder `run`, and a GitHub where that is pull request 7's head.
struct Scene {
    project: Project,
    github: Github,
}

impl Scene {
    fn new() -> Self {
        static VERDICT: LazyLock<String> = LazyLock::new(measure_once);
        let scene = Self { project: Project::new(CONFIG), github: Github::start() };
        scene.project.write("run/verdict.json", &*VERDICT);
        scene.github.push(7, "acme", "faster", HEAD);
        scene.store(HEAD, "2024-05-01T10:00:00Z");
        scene
    }

    /// Turns the stored run into another.
    fn store(&self, head: &str, started: &str) {
        self.edit("head", json!(head));
        self.edit("started", json!(started));
    }

    fn edit(&self, key: &str, value: Value) {
        let mut report = self.project.json("run/verdict.json");
        report[key] = value;
        self.project.write("run/verdict.json", report.to_string());
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.project.command(arguments);
        self.github.serve(&mut command);
        command
    }

    fn publish_command(&self) -> Command {
        self.command(&format!("publish run --repo {REPO} --pr 7"))
    }

    fn on_actions(&self, event_name: &str, event: &Value, arguments: &str) -> Ran {
        self.project.write("event.json", event.to_string());
        Ran::of(self.command(arguments).envs([
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_REPOSITORY", REPO),
            ("GITHUB_EVENT_NAME", event_name),
            ("GITHUB_EVENT_PATH", "event.json"),
            ("GITHUB_SHA", MERGE_COMMIT),
            ("GITHUB_SERVER_URL", "https://git.example"),
            ("GITHUB_RUN_ID", "51"),
        ]))
    }

    fn publish(&self) -> Ran {
        Ran::of(&mut self.publish_command()).never_says(TOKEN)
    }

    #[track_caller]
    fn only_comment(&self) -> String {
        let mut comments = self.github.comments();
        assert_eq!(comments.len(), 1, "{comments:#?}");
        comments.remove(0).body
    }

    /// One field of every status so far.
    fn statuses(&self, field: &str) -> Vec<Value> {
        self.github.statuses().iter().map(|status| status[field].clone()).collect()
    }

    fn count(&self, start: &str) -> usize {
        self.github.requests(start).len()
    }
}

fn pull_request() -> Value {
    json!({ "pull_request": { "number": 7, "head": { "sha": HEAD } } })
}

fn workflow_run(owner: &str, branch: &str) -> Value {
    json!({
        "repository": { "id": 42 },
        "workflow_run": {
            "event": "pull_request",
            "head_sha": HEAD,
            "head_branch": branch,
            "head_repository": { "full_name": format!("{owner}/omni"), "owner": { "login": owner } },
            "html_url": "https://git.example/acme/omni/actions/runs/50",
            "pull_requests": [],
        },
    })
}

/// The `verdict.json` of a real run on the simulator, which is all that `publish` reads.
fn measure_once() -> String {
    let project = Project::new(CONFIG);
    project.run("run --out run").exits(3);
    project.read("run/verdict.json")
}
