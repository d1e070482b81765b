//! Whatever goes wrong, no server is left, every baseline is whole, finished cells can be
//! reported, and a partial run never passes. `server/teardown.rs` has the unruly workers.

mod disk;
mod earlier;
mod kills;
mod load;
pub mod moments;
mod sharing;
mod streams;
mod victims;

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::server::fixture::wait_for_line;
use crate::support::github::{Github, REPO};
use crate::support::{BINARY, Project, wait_until};

const BASELINE: &str = "baselines/s/sim/0.1.0.toml";
/// Starts the name of a file that is still being written.
const UNFINISHED: &str = ".perf-gate-unfinished-";
const SIM: &str = r#"exec "$PERF_GATE" sim --port $PORT --speed 50 --output-scale 0.1"#;

/// Four cells of four requests each. No time is gated, so a whole run passes on any machine.
const CONFIG: &str = r#"format = 1
[suite.s]
model = 'm'
simulated = true
command = ['sh', 'server.sh']
env = { PORT = '{port}', PERF_GATE = '{perf_gate}' }
[[suite.s.case]]
name = 'c'
backend = 'openai-audio-speech'
concurrency = [1, 2, 3, 4]
requests = 4
warmup = 0
default_tolerance = 'off'
"#;

fn without_baseline() -> Project {
    let project = Project::new(CONFIG);
    project.write("server.sh", SIM);
    project
}

fn with_baseline() -> Project {
    let project = without_baseline();
    project.run("baseline record --runs 1").exits(0);
    project
}

fn add_to_suite(project: &Project, keys: &str) {
    project.edit("perf-gate.toml", "model = 'm'", &format!("model = 'm'\n{keys}"));
}

/// A line of shell that waits at `name` until [`resume`].
fn pause(name: &str) -> String {
    format!("echo >> {name}; until [ -e {name}.go ]; do sleep 0.02; done")
}

fn wait_for_pause(project: &Project, name: &str) {
    wait_for_line(project, name);
}

fn resume(project: &Project, name: &str) {
    project.write(&format!("{name}.go"), "");
}

/// The gate, started by a shell that first runs `setup`.
fn after_shell(project: &Project, setup: &str, arguments: &str) -> Command {
    let gate = project.command(arguments);
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup}; exec \"$@\""), "sh", BINARY]).args(gate.get_args());
    shell.env_clear().envs(gate.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.current_dir(project.path("")).stdin(Stdio::null());
    shell
}

fn runs_in_baseline(project: &Project) -> usize {
    project.run("baseline show").exits(0);
    project.read(BASELINE).matches("[[run]]").count()
}

/// All that the gate starts works in the project's folder. A process that has ended works nowhere.
fn works_in(project: &Project, pid: &str) -> bool {
    let folder = project.path("").canonicalize().unwrap();
    fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|path| path.starts_with(folder))
}

fn is_anything_left(project: &Project) -> bool {
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    processes.any(|process| works_in(project, &process.file_name().to_string_lossy()))
}

#[track_caller]
pub fn wait_until_nothing_is_left(project: &Project) {
    wait_until("no process is left", || !is_anything_left(project));
}

/// `out`, or those of its suites, where they hold a run.
pub fn run_folders(project: &Project) -> Vec<String> {
    let suites = fs::read_dir(project.path("out/suites")).into_iter().flatten().flatten();
    let suites = suites.map(|suite| format!("out/suites/{}", suite.file_name().display()));
    let all = suites.chain(["out".to_owned()]);
    all.filter(|out| project.path(out).join("manifest.json").exists()).collect()
}

/// The commands that take the run in `out` for a good one.
fn acceptances(project: &Project) -> Vec<&'static str> {
    let exits_0 = |arguments| {
        let ran = project.run(arguments);
        assert!(matches!(ran.status, Some(0..=4)), "{}", ran.output());
        ran.status == Some(0)
    };
    let published = || {
        let (github, head) = (Github::start(), "a".repeat(40));
        let mut publish = project.command(&format!("publish out --repo {REPO} --sha {head}"));
        github.serve(&mut publish).output().unwrap();
        github.statuses().iter().any(|status| status["state"] == "success")
    };
    // Being simulated, it is always refused; what counts is the verdict on the run itself.
    let signed_off = || {
        exits_0("sign-off out --version 1.0.0 --out out-record");
        let record = fs::read_to_string(project.path("out-record/sign-off.json"));
        let record: Value = record.map_or(Value::Null, |text| text.parse().unwrap());
        record["entries"][0]["report"]["verdict"] == "pass"
    };
    let answers = [
        ("check", exits_0("check out --out out-checked")),
        ("report", project.run("report out").stdout.contains("Verdict: pass")),
        ("publish", published()),
        ("sign-off", signed_off()),
        ("baseline update", exits_0("baseline update out --version 0.0.1")),
    ];
    answers.into_iter().filter(|(_, accepts)| *accepts).map(|(command, _)| command).collect()
}

#[track_caller]
fn assert_never_passes(project: &Project) {
    assert_eq!(acceptances(project), [""; 0]);
}

/// Both `check` and `report` show each cell that the candidate finished. Returns how many it did.
#[track_caller]
fn assert_finished_cells_are_reported(project: &Project) -> usize {
    let all = run_folders(project).into_iter().flat_map(|out| project.measurements(&out));
    let measurements = Vec::from_iter(all.filter(|it| it["purpose"] != "base"));
    let cells: Vec<&str> = measurements.iter().map(|it| it["cell"].as_str().unwrap()).collect();
    if !cells.is_empty() {
        project.run("check out --out out-checked");
        let checked = project.read("out-checked/junit.xml");
        let reported = project.run("report out --format junit").exits(0).stdout;
        for cell in &cells {
            assert!(checked.contains(cell) && reported.contains(cell), "{cell}: {reported}");
        }
    }
    cells.len()
}

#[test]
fn every_command_accepts_a_whole_run() {
    let project = with_baseline();
    project.run("--out out").exits(0);
    assert_eq!(
        acceptances(&project),
        ["check", "report", "publish", "sign-off", "baseline update"]
    );
}
