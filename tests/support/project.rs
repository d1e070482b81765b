//! A scratch folder to run the binary in, cut off from the CI system that runs the tests.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// Tests share their cores, so the client is often late; only the tests of that may notice.
pub const CLIENT_SLACK: (&str, &str) = ("PERF_GATE_CLIENT_SLACK", "1h");
pub const BINARY: &str = env!("CARGO_BIN_EXE_perf-gate");

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A path among the third-party samples, which only some machines have.
pub fn samples(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("PERF_GATE_SAMPLES").expect("PERF_GATE_SAMPLES is set")).join(path)
}

#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !done() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Project(TempDir);

impl Project {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn new(config: &str) -> Self {
        let project = Self::empty();
        project.write("perf-gate.toml", config);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    #[track_caller]
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    #[track_caller]
    pub fn json_lines(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The binary with `arguments`, split as a shell would. A `bin/` in the project leads `PATH`.
    pub fn command(&self, arguments: &str) -> Command {
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(BINARY);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        command.stdin(Stdio::null()).env_clear().env("PATH", path).env("HOME", self.0.path());
        // Hides the machine's own GPUs, and leaves no way to reach the real GitHub.
        command.env("CUDA_VISIBLE_DEVICES", "").env("GITHUB_API_URL", "http://127.0.0.1:1");
        command.env("ASCEND_RT_VISIBLE_DEVICES", "").env("ZE_AFFINITY_MASK", "-1");
        command.env(CLIENT_SLACK.0, CLIENT_SLACK.1);
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }
}

pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.output());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.output().contains(text), "`{text}` is not in:\n{}", self.output());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.output().contains(text), "`{text}` is in:\n{}", self.output());
        self
    }
}

impl Project {
    /// The measurements of the run in `out`, in the order taken.
    #[track_caller]
    pub fn measurements(&self, out: &str) -> Vec<Value> {
        self.json(&format!("{out}/manifest.json"))["measurements"].as_array().unwrap().clone()
    }

    /// A value of the run's first measurement.
    #[track_caller]
    pub fn value(&self, out: &str, metric: &str) -> f64 {
        let values = &self.measurements(out)[0]["values"];
        values[metric].as_f64().unwrap_or_else(|| panic!("no {metric} in {values:#}"))
    }

    /// Every request of the run in `out`, warm-up included.
    pub fn requests(&self, out: &str) -> Vec<Value> {
        let folder = fs::read_dir(self.path(&format!("{out}/requests"))).unwrap();
        let mut files: Vec<PathBuf> = folder.map(|entry| entry.unwrap().path()).collect();
        files.sort();
        files.iter().flat_map(|file| self.json_lines(file.to_str().unwrap())).collect()
    }

    /// Replaces text in a file, which must hold it.
    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "`{from}` is not in {name}:\n{text}");
        self.write(name, text.replace(from, to));
    }
}
