//! The shipped workflows and pipelines, played step by step on the simulator. Their own scripts
//! run; the CI systems, GitHub and `cargo` are stand-ins.

mod actions;
mod agent;
mod buildkite;
mod forks;
mod job;
mod runner;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::sign_off;
use crate::support::github::{Github, REPO, TOKEN};
use crate::support::{BINARY, Project, Ran, steady_suite, wait_until};

const CARGO: &str = r#"[ "$1" = xtask ] || exit 0; shift; exec "$GATE" "$@""#;

/// A repository whose suite is `s`, its GitHub, and the artifacts of one build.
struct World {
    origin: Project,
    github: Github,
    artifacts: Project,
}

/// One job's: `checkout` for the code, `temp` for the rest, and `bin` for stand-ins.
struct Machine(Project);

impl World {
    fn of(origin: Project) -> Self {
        origin.commit("base");
        Self { origin, github: Github::start(), artifacts: Project::empty() }
    }

    fn with_baseline(config: &str) -> Self {
        let origin = Project::new(config);
        origin.run("baseline record --runs 3").exits(0);
        Self::of(origin)
    }

    /// Opens pull request 7 with this config, and returns its head. The base then moves on, and
    /// the branch `merge` is the two together.
    fn propose(&self, owner: &str, config: &str) -> String {
        self.origin.git("switch --create change");
        self.origin.write("perf-gate.toml", config);
        let head = self.origin.commit("change");
        self.origin.git("switch main");
        self.origin.commit("later");
        self.origin.git("switch --create merge");
        self.origin.git("merge --no-ff --no-edit change");
        self.origin.git("switch main");
        self.github.push(7, owner, "change", &head);
        head
    }

    fn machine(&self, branch: &str) -> Machine {
        let machine = Machine(Project::empty());
        let origin = self.origin.path("");
        machine.0.git(&format!("clone --branch {branch} '{}' checkout", origin.display()));
        fs::create_dir(machine.0.path("temp")).unwrap();
        machine.install("cargo", CARGO);
        machine
    }

    #[track_caller]
    fn only_comment(&self) -> String {
        let mut comments = self.github.comments();
        assert_eq!(comments.len(), 1, "{comments:#?}");
        comments.remove(0).body
    }

    /// The commit and state of each.
    fn statuses(&self) -> Value {
        self.github.statuses().iter().map(|it| json!([it["sha"], it["state"]])).collect()
    }
}

impl Machine {
    fn install(&self, program: &str, script: &str) {
        install(&self.0, program, script);
    }

    /// Both systems run a step with `bash -e`.
    fn shell(&self, script: &str, github: &Github) -> Command {
        let mut shell = Command::new("bash");
        shell.args(["-e", "-c", script]).current_dir(self.0.path("checkout")).env_clear();
        shell.envs([crate::support::CLIENT_SLACK]);
        let gate = self.0.command("");
        shell.envs(gate.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("GATE", BINARY).env("CI", "true").env("GITHUB_API_URL", github.url());
        shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        shell
    }

    /// Starts a step, and returns once its server is ready. Its standard error goes to `log`.
    fn start_measuring(&self, step: &mut Command) -> Child {
        let step = step.stderr(fs::File::create(self.0.path("log")).unwrap()).spawn().unwrap();
        wait_until("the server is ready", || self.0.read("log").contains("ready in"));
        assert!(self.processes() >= 2);
        step
    }

    /// How many processes work in the checkout.
    fn processes(&self) -> usize {
        let checkout = self.0.path("checkout").canonicalize().unwrap();
        let all = fs::read_dir("/proc").unwrap().flatten();
        all.filter(|it| fs::read_link(it.path().join("cwd")).is_ok_and(|cwd| cwd == checkout))
            .count()
    }
}

fn install(project: &Project, program: &str, script: &str) {
    let path = format!("bin/{program}");
    project.write(&path, format!("#!/bin/bash\n{script}\n"));
    fs::set_permissions(project.path(&path), Permissions::from_mode(0o755)).unwrap();
}

/// Copies what is in one folder into another, if there is such a folder.
fn copy(from: &Path, to: PathBuf) {
    if from.exists() {
        fs::create_dir_all(&to).unwrap();
        Ran::of(Command::new("cp").arg("-R").arg(from.join(".")).arg(to)).exits(0);
    }
}

/// Three cells, one for each shard.
fn three_cells(sim_flags: &str) -> String {
    steady_suite(sim_flags).replace("concurrency = 1", "concurrency = [1, 2, 3]")
}

/// Runs for minutes, unless it is cancelled.
fn endless() -> String {
    steady_suite("").replace("requests = 3", "requests = 2000")
}

/// The four ends of a sign-off of 1.1.0: a world with runs in `runs`, the exit status, and words
/// that its record must have.
fn releases() -> impl Iterator<Item = (World, i32, &'static str)> {
    let cases = [
        (101.0, None, 0, "1.1.0 is approved"),
        (500.0, None, 1, "got slower"),
        (500.0, Some("2999-01-01"), 0, "Waiver used"),
        (500.0, Some("2020-01-01"), 1, "Waiver expired"),
    ];
    cases.into_iter().map(|(first_audio_ms, expires, status, words)| {
        let origin = sign_off::project();
        sign_off::release(&origin, first_audio_ms, |_| {});
        if let Some(expires) = expires {
            sign_off::append(&origin, &sign_off::waiver("450%", expires));
        }
        (World::of(origin), status, words)
    })
}
