//! `--against`: base and candidate on the same machine.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::{Project, Ran, STEADY_CASE, sim_suite};

/// The "code" is the file `cost`. `RUNNER` slows the machine, and so both sides.
const SERVER: &str = r#"
command = ['sh', '-c', 'exec {perf_gate} sim --port {port} --output-scale 0.1 --request-log $SENT --slowdown $(($(cat {checkout}/cost) * ${RUNNER:-1}))']
identify_command = ['echo', '{checkout}/cost']
prepare_command = ['touch', 'prepared']"#;

fn repository() -> Project {
    let project = Project::new(&sim_suite("", STEADY_CASE).replace("extra_args = []", SERVER));
    project.write("cost", "1");
    project.commit("base");
    project
}

fn run(project: &Project, arguments: &str, runner: &str) -> Ran {
    Ran::of(
        project
            .command(arguments)
            .env("RUNNER", runner)
            .env("SENT", project.path("out-sent.jsonl")),
    )
}

#[test]
fn a_slow_commit_is_blamed_without_any_baseline() {
    let project = repository();
    project.write("cost", "4");
    project.commit("slow");
    project.write("untracked", "mine");
    let before = (
        project.git("status --porcelain"),
        project.git("rev-parse HEAD"),
        project.git("worktree list"),
    );
    run(&project, "--against HEAD~1 --out out", "1")
        .exits(1)
        .says("Verdict: regressed")
        .says("(base)");
    assert_eq!(
        (
            project.git("status --porcelain"),
            project.git("rev-parse HEAD"),
            project.git("worktree list")
        ),
        before
    );
    assert!(project.path("out/logs/base-prepare.log").exists());

    let sides: Vec<bool> =
        project.measurements("out").iter().map(|m| m["purpose"] == "base").collect();
    assert!(sides.chunks(2).all(|round| round[0] != round[1]) && sides[0] != sides[2], "{sides:?}");
    let sent: Vec<_> =
        project.json_lines("out-sent.jsonl").iter().map(|sent| sent["body"].clone()).collect();
    assert!(sent.chunks(4).all(|start| start == &sent[..4]), "both sides get the same prompts");

    project.run("check out --out out-again").exits(1);
    assert_eq!(project.json("out-again/verdict.json"), project.json("out/verdict.json"));
}

#[test]
fn a_slow_runner_is_cleared() {
    let project = repository();
    run(&project, "baseline record --runs 3", "1").exits(0);
    project.commit("harmless");
    run(&project, "", "3").exits(1).says("stored baseline alone");
    run(&project, "--against HEAD~1", "3")
        .exits(0)
        .says("base is slow too")
        .says("This change is not the cause");
}

#[test]
fn two_sides_that_run_the_same_code_stop_the_gate() {
    let project = repository();
    let logs_first = "'sh', '-c', 'echo INFO process $$; echo /site-packages/model'";
    project.edit("perf-gate.toml", "'echo', '{checkout}/cost'", logs_first);
    project.commit("installed");
    run(&project, "--against HEAD~1 --out out", "1")
        .exits(4)
        .says("would run the same code")
        .never_says("Server 1");
    assert_eq!(project.json("out/verdict.json")["verdict"], "error");
    assert_eq!(project.git("worktree list").lines().count(), 1);
}

#[test]
fn the_base_runs_with_its_own_stage_config() {
    let suite = sim_suite("--output-scale 0.6", STEADY_CASE)
        .replace("simulated = true", "simulated = true\nstage_config = 'a.yaml'");
    let project = Project::empty();
    project.write("perf/perf-gate.toml", suite);
    project.write("perf/a.yaml", "async_chunk: true\nstages: [{stage_id: 0}, {stage_id: 1}]");
    project.commit("chunked");
    project.write(
        "perf/a.yaml",
        "async_chunk: false\nstages: [{stage_id: 0, enforce_eager: true}, {stage_id: 1}]",
    );
    let ran = project.run("--config perf/perf-gate.toml --against HEAD").exits(1);
    ran.says("+async_chunk: false").says("give the suite an `identify_command`");
}

#[test]
fn a_base_that_cannot_be_had_is_never_a_pass() {
    let project = repository();
    run(&project, "--against nowhere", "1").exits(2).says("`nowhere` is not a commit");
    project.edit(
        "perf-gate.toml",
        "['touch', 'prepared']",
        "['sh', '-c', 'echo no compiler >&2; exit 1']",
    );
    project.commit("unbuildable");
    project.write("cost", "2");
    run(&project, "--against HEAD", "1")
        .exits(4)
        .says("`prepare_command` failed")
        .says("no compiler");
    Project::new(&sim_suite("", STEADY_CASE)).run("--against main").exits(2).says("needs git");
}

#[test]
fn both_sides_serve_one_model_and_the_run_can_start_a_baseline() {
    let project = repository();
    project.edit("perf-gate.toml", "model = 'm'", "model = 'small'");
    run(&project, "--against HEAD --out out", "1").exits(0).says("names the model `m`");
    let sent = project.json_lines("out-sent.jsonl");
    assert!(sent.iter().all(|sent| sent["body"]["model"] == "small"));
    project.run("baseline update out").exits(0).says("with 1 run.");
}

#[test]
fn a_spelt_out_vllm_command_is_asked_like_the_default() {
    let server = "command = ['vllm', 'serve', '--omni', '--port', '{port}']";
    let suite = sim_suite("", STEADY_CASE).replace("simulated = true", server);
    let project = Project::new(&suite);
    let script = |name: &str, line: &str| {
        project.write(name, format!("#!/bin/sh\n{line}\n"));
        fs::set_permissions(project.path(name), Permissions::from_mode(0o755)).unwrap();
    };
    script("bin/vllm", "exit 9");
    script("bin/python3", "echo /site-packages/vllm_omni");
    project.write("code", "1");
    project.commit("base");
    project.write("code", "2");
    project.run("--against HEAD").exits(4).says("would run the same code");
    project.run("baseline record").exits(2).says("is not a version");

    script("bin/python3", "exit 1");
    project.run("--against HEAD").says("Nothing shows").says("exited with status 9");
    project.run("baseline record").says("exited with status 9");
}

#[test]
fn a_base_that_dies_is_named() {
    let project = crate::interleave::builds(STEADY_CASE, "--fault die-after=2", "--speed 20");
    project.edit("perf-gate.toml", "'interleave'", "'restart'");
    project.run(crate::interleave::GATE).exits(4).says("the base build: the server died");
}
