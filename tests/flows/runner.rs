//! As much of a GitHub Actions runner as the shipped workflows use. Whatever it does not know is
//! a panic. It does not judge a job's own `if`.

use std::collections::BTreeMap;

use super::*;
use crate::support::{repository, shipped};

pub struct Job<'a> {
    world: &'a World,
    pub machine: Machine,
    workflow: Value,
    name: &'static str,
    expressions: BTreeMap<String, String>,
    variables: Vec<(&'static str, String)>,
    pub log: String,
    pub failed: bool,
    gate_failed: bool,
}

impl World {
    /// The job that gets its binary has already run.
    pub fn job(&self, file: &str, name: &'static str, event: &str, payload: Value) -> Job<'_> {
        let workflow = shipped(&format!(".github/workflows/perf-gate-{file}.yml"));
        let needs = &workflow["jobs"][name]["needs"];
        let needs_binary =
            needs == "binary" || needs.as_array().is_some_and(|it| it.contains(&"binary".into()));
        if needs_binary && !self.artifacts.path("perf-gate-binary").exists() {
            let called = shipped(workflow["jobs"]["binary"]["uses"].as_str().unwrap());
            self.job_in(called, "binary", event, payload.clone()).passes();
        }
        self.job_in(workflow, name, event, payload)
    }

    pub fn job_in(
        &self,
        workflow: Value,
        name: &'static str,
        event: &str,
        payload: Value,
    ) -> Job<'_> {
        let branch = if event == "pull_request" { "merge" } else { "main" };
        let machine = self.machine(branch);
        machine.0.write("event.json", payload.to_string());
        let path = |name| machine.0.path(name).display().to_string();
        let variables = vec![
            ("GITHUB_ACTIONS", "true".to_owned()),
            ("GITHUB_REPOSITORY", REPO.to_owned()),
            ("GITHUB_EVENT_NAME", event.to_owned()),
            ("GITHUB_EVENT_PATH", path("event.json")),
            ("GITHUB_SHA", self.origin.git(&format!("rev-parse {branch}"))),
            ("GITHUB_REF_NAME", branch.to_owned()),
            ("GITHUB_SERVER_URL", "https://git.example".to_owned()),
            ("GITHUB_RUN_ID", "51".to_owned()),
            ("GITHUB_PATH", path("path")),
            ("GITHUB_OUTPUT", path("outputs")),
            ("GITHUB_STEP_SUMMARY", path("summary")),
            ("RUNNER_TEMP", path("temp")),
        ];
        let temp = path("temp");
        let job = Job {
            world: self,
            machine,
            workflow,
            name,
            expressions: BTreeMap::new(),
            variables,
            log: String::new(),
            failed: false,
            gate_failed: false,
        };
        job.with("matrix.target.suites", self.suites)
            .with("github.run_attempt", "1")
            .with("matrix.target.runner", "gpu")
            .with("github.token", TOKEN)
            .with("runner.temp", &temp)
    }

    pub fn pull_request_job(&self, head: &str) -> Job<'_> {
        let payload = json!({ "pull_request": { "number": 7, "head": { "sha": head } } });
        self.job("pr", "measure", "pull_request", payload)
    }

    /// As for a fork, the event lists no pull request.
    pub fn posting_job(&self, owner: &str, head: &str, conclusion: &str) -> Job<'_> {
        let run = json!({
            "event": "pull_request",
            "conclusion": conclusion,
            "head_sha": head,
            "head_branch": "change",
            "head_repository": { "full_name": format!("{owner}/omni") },
            "html_url": "https://git.example/acme/omni/actions/runs/50",
            "pull_requests": [],
        });
        self.job("post", "post", "workflow_run", json!({ "workflow_run": run }))
    }
}

impl Job<'_> {
    pub fn with(mut self, expression: &str, value: &str) -> Self {
        self.expressions.insert(expression.to_owned(), value.to_owned());
        self
    }

    pub fn with_variable(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.to_owned()));
        self
    }

    /// As when a workflow is started on a tag, which the origin must have.
    pub fn on_tag(mut self, tag: &str) -> Self {
        self.machine.0.git(&format!("-C checkout fetch origin tag {tag}"));
        self.machine.0.git(&format!("-C checkout switch --detach {tag}"));
        self.variables.extend([("GITHUB_REF_NAME", tag.into()), ("GITHUB_REF_TYPE", "tag".into())]);
        self
    }

    #[track_caller]
    pub fn passes(self) -> Self {
        let job = self.play();
        assert!(!job.failed, "{}", job.log);
        job
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        let job = self.play();
        assert!(job.failed, "{}", job.log);
        job
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.log.contains(text), "`{text}` is not in:\n{}", self.log);
        self
    }

    pub fn output(&self, name: &str) -> Option<String> {
        let outputs = fs::read_to_string(self.machine.0.path("outputs")).ok()?;
        outputs
            .lines()
            .rev()
            .find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.into()))
    }

    pub fn summary(&self) -> String {
        self.machine.0.read("summary")
    }

    /// Plays the steps before the one of this name, and leaves that to the caller.
    pub fn step(&mut self, name: &str) -> Command {
        let steps = self.steps();
        let place = steps.iter().position(|step| step["name"] == name).unwrap();
        self.play_steps(&steps[..place]);
        self.command(&steps[place])
    }

    pub fn command(&self, step: &Value) -> Command {
        let program: &[&str] =
            if step["shell"] == "bash" { &["bash", "-o", "pipefail"] } else { &["bash"] };
        let mut shell = self.machine.shell(program, &self.expand(&step["run"]), &self.world.github);
        shell.envs(self.variables.clone());
        shell.env("GITHUB_RUN_ATTEMPT", &self.expressions["github.run_attempt"]);
        let added = fs::read_to_string(self.machine.0.path("path")).unwrap_or_default();
        shell.env(
            "PATH",
            added.replace('\n', ":") + &path_without_cargo(&self.machine.0.path("bin")),
        );
        for scope in [&self.workflow, &self.workflow["jobs"][self.name], step] {
            let env = scope["env"].as_object().into_iter().flatten();
            shell.envs(env.map(|(name, value)| (name, self.expand(value))));
        }
        shell
    }

    fn steps(&self) -> Vec<Value> {
        self.workflow["jobs"][self.name]["steps"].as_array().unwrap().clone()
    }

    fn play(mut self) -> Self {
        self.play_steps(&self.steps());
        self
    }

    fn play_steps(&mut self, steps: &[Value]) {
        for step in steps {
            if !self.is_due(step["if"].as_str()) {
                continue;
            }
            let with = |key: &str| self.expand(&step["with"][key]);
            let place = || self.machine.0.path("checkout").join(with("path"));
            match step["uses"].as_str().and_then(|action| action.split('@').next()) {
                None => self.run(step),
                Some(folder) if folder.starts_with("./") => self.play_action(folder, &step["with"]),
                Some("actions/checkout") => assert_eq!(with("persist-credentials"), "false"),
                Some("actions/upload-artifact") => {
                    let artifact = self.world.artifacts.path(&with("name"));
                    if place().exists() && step["with"]["overwrite"] == true {
                        let _ = fs::remove_dir_all(&artifact);
                    }
                    copy(&place(), artifact);
                }
                Some("actions/download-artifact") if step["with"]["name"].is_string() => {
                    copy(&self.world.artifacts.path(&with("name")), place());
                }
                Some("actions/download-artifact") => self.download(&with("pattern"), &place()),
                Some(other) => panic!("unknown action {other}"),
            }
        }
    }

    fn play_action(&mut self, folder: &str, inputs: &Value) {
        let action = shipped(&format!("{folder}/action.yml"));
        for name in action["inputs"].as_object().unwrap().keys() {
            self.expressions.insert(format!("inputs.{name}"), self.expand(&inputs[name]));
        }
        self.variables
            .push(("GITHUB_ACTION_PATH", repository().join(folder).display().to_string()));
        self.play_steps(action["runs"]["steps"].as_array().unwrap());
    }

    fn run(&mut self, step: &Value) {
        let ran = Ran::of(&mut self.command(step)).never_says(TOKEN);
        self.log += &ran.output();
        self.gate_failed |= ran.status != Some(0) && step["id"] == "gate";
        self.failed |= ran.status != Some(0) && step["continue-on-error"] != true;
    }

    fn download(&self, pattern: &str, into: &Path) {
        let artifacts = fs::read_dir(self.world.artifacts.path("")).unwrap().flatten();
        let mut names = Vec::from_iter(artifacts.map(|it| it.file_name().into_string().unwrap()));
        names.retain(|name| match pattern.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == pattern,
        });
        for name in &names {
            // The action gives a lone match no folder of its own.
            let place = if names.len() == 1 { into.to_owned() } else { into.join(name) };
            copy(&self.world.artifacts.path(name), place);
        }
    }

    fn is_due(&self, condition: Option<&str>) -> bool {
        match condition {
            None => !self.failed,
            Some("always()" | "${{ !cancelled() }}") => true,
            Some("github.run_attempt != '1'") => {
                !self.failed && self.expressions["github.run_attempt"] != "1"
            }
            Some("inputs.args != ''") => {
                !self.failed && !self.expressions["inputs.args"].is_empty()
            }
            Some("steps.gate.outcome == 'failure' && steps.gate.outputs.exit-status != '3'") => {
                self.gate_failed && self.output("exit-status").as_deref() != Some("3")
            }
            Some(other) => panic!("unknown condition {other}"),
        }
    }

    fn expand(&self, value: &Value) -> String {
        let text = value.as_str().map_or(value.to_string(), str::to_owned);
        let Some((before, rest)) = text.split_once("${{ ") else { return text };
        let (expression, after) = rest.split_once(" }}").unwrap();
        let value = match expression.strip_prefix("env.") {
            Some(name) => self.expand(&self.workflow["jobs"][self.name]["env"][name]),
            None => self.expressions.get(expression).expect(expression).clone(),
        };
        format!("{before}{value}{}", self.expand(&after.into()))
    }
}
