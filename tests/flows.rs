//! The shipped workflows and pipelines, played step by step on the simulator. Their own scripts
//! run; the CI systems and GitHub are stand-ins, and no machine has Cargo.

mod actions;
mod agent;
mod binary;
mod buildkite;
mod comment;
mod forks;
mod job;
mod retries;
mod runner;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::sign_off;
use crate::support::github::{Github, REPO, TOKEN};
use crate::support::{
    BINARY, Project, Ran, Release, STEADY_CASE, path_without_cargo, steady_suite, wait_until,
};

/// Its gate hands over to the binary under test. `$BUDGET` replaces a pull request's.
static RELEASE: LazyLock<Release> =
    LazyLock::new(|| Release::of_script(r#"exec "$GATE" "${@/90m/${BUDGET:-90m}}""#));

/// Put where a job that holds a token must not take its gate from.
const PLANTED: &str = "#!/bin/sh\necho planted; exit 9";

/// A repository with the CI files that `init` writes, its GitHub, and the artifacts of one build.
struct World {
    origin: Project,
    github: Github,
    artifacts: Project,
    /// What stands for the suites under `# EDIT`.
    suites: &'static str,
}

/// One job's: `checkout` for the code, `temp` for the rest, and `bin` for stand-ins.
struct Machine(Project);

impl World {
    fn of(origin: Project) -> Self {
        let (starter, Release { url, sha256, .. }) = (Project::empty(), &*RELEASE);
        starter
            .run(&format!("init --ci github,buildkite --release {url} --sha256 {sha256}"))
            .exits(0);
        for folder in [".ci", ".github", ".buildkite"] {
            copy(&starter.path(folder), origin.path(folder));
        }
        origin.commit("base");
        Self { origin, github: Github::start(), artifacts: Project::empty(), suites: "--suite s" }
    }

    fn with_baseline(config: &str) -> Self {
        let origin = Project::new(config);
        origin.run("baseline record --runs 3").exits(0);
        Self::of(origin)
    }

    /// With pull request 7, whose head it returns. That changes only what the suite's `paths` leave out.
    fn with_untouched_suite() -> (Self, String) {
        let config = three_cells("").replace("model =", "paths = ['**', '!docs/**']\nmodel =");
        let world = Self::of(Project::new(&config));
        world.origin.write("docs/page.md", "");
        let head = world.propose("acme", &config);
        (world, head)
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

    /// `program` is the shell, and its flags.
    fn shell(&self, program: &[&str], script: &str, github: &Github) -> Command {
        let mut shell = Command::new(program[0]);
        shell
            .args(&program[1..])
            .args(["-e", "-c", script])
            .current_dir(self.0.path("checkout"))
            .env_clear();
        shell.envs([crate::support::CLIENT_SLACK]);
        let gate = self.0.command("");
        shell.envs(gate.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("PATH", path_without_cargo(&self.0.path("bin")));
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

/// Copies what is in one folder into another, if there is such a folder. As with artifacts, no
/// new file can be executed.
fn copy(from: &Path, to: PathBuf) {
    if from.exists() {
        fs::create_dir_all(&to).unwrap();
        Ran::of(Command::new("cp").args(["-R", "--no-preserve=mode"]).arg(from.join(".")).arg(to))
            .exits(0);
    }
}

/// Three cells, one for each shard.
fn three_cells(sim_flags: &str) -> String {
    steady_suite(sim_flags).replace("concurrency = 1", "concurrency = [1, 2, 3]")
}

/// The suite `s` of `config` once more, as `t`.
fn twin(config: &str) -> String {
    config.replace("format = 1\n", "").replace("suite.s", "suite.t")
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
