//! As much of a GitHub Actions runner as the shipped workflows use. Whatever it does not know is
//! a panic. It does not judge a job's own `if`.

use std::collections::BTreeMap;

use super::*;
use crate::support::shipped;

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
    pub fn job(&self, file: &str, name: &'static str, event: &str, payload: Value) -> Job<'_> {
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
            ("GITHUB_RUN_ATTEMPT", "1".to_owned()),
            ("GITHUB_OUTPUT", path("outputs")),
            ("GITHUB_STEP_SUMMARY", path("summary")),
            ("RUNNER_TEMP", path("temp")),
        ];
        let temp = path("temp");
        let job = Job {
            world: self,
            machine,
            workflow: shipped(&format!(".github/workflows/perf-gate-{file}.yml")),
            name,
            expressions: BTreeMap::new(),
            variables,
            log: String::new(),
            failed: false,
            gate_failed: false,
        };
        job.with("matrix.target.suite", "s")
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

    /// The step of this name, to be run alone.
    pub fn step(&self, name: &str) -> Command {
        self.command(self.steps().iter().find(|step| step["name"] == name).unwrap())
    }

    pub fn command(&self, step: &Value) -> Command {
        let mut shell = self.machine.shell(step["run"].as_str().unwrap(), &self.world.github);
        shell.envs(self.variables.clone());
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
        for step in self.steps() {
            if !self.is_due(step["if"].as_str()) {
                continue;
            }
            let with = |key: &str| self.expand(&step["with"][key]);
            let place = || self.machine.0.path("checkout").join(with("path"));
            match step["uses"].as_str().and_then(|action| action.split('@').next()) {
                None => self.run(&step),
                Some("actions/checkout") => assert_eq!(with("persist-credentials"), "false"),
                Some("actions/upload-artifact") => {
                    copy(&place(), self.world.artifacts.path(&with("name")));
                }
                Some("actions/download-artifact") if step["with"]["name"].is_string() => {
                    copy(&self.world.artifacts.path(&with("name")), place());
                }
                Some("actions/download-artifact") => self.download(&with("pattern"), &place()),
                Some(other) => panic!("unknown action {other}"),
            }
        }
        self
    }

    fn run(&mut self, step: &Value) {
        let ran = Ran::of(&mut self.command(step)).never_says(TOKEN);
        self.log += &ran.output();
        self.gate_failed |= ran.status != Some(0) && step["id"] == "gate";
        self.failed |= ran.status != Some(0) && step["continue-on-error"] != true;
    }

    fn download(&self, pattern: &str, into: &Path) {
        let (start, end) = pattern.split_once('*').unwrap();
        let artifacts = fs::read_dir(self.world.artifacts.path("")).unwrap().flatten();
        let mut names = Vec::from_iter(artifacts.map(|it| it.file_name().into_string().unwrap()));
        names.retain(|name| name.starts_with(start) && name.ends_with(end));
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
