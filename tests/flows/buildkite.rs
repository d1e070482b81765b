//! The Buildkite pipelines.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process_group};

use super::*;
use crate::support::{all_under, shipped};

#[track_caller]
fn only_annotation(world: &World, start: &str) -> String {
    let mut annotations = world.annotations();
    assert!(annotations.len() == 1 && annotations[0].starts_with(start), "{annotations:#?}");
    annotations.remove(0)
}

#[test]
fn three_shards_of_a_pull_request_make_one_annotation_and_one_comment() {
    let world = World::with_baseline(&three_cells(""));
    let head = world.propose("acme", &three_cells("--slowdown 4"));
    world.step("pr", "Pin").play().exits(0);
    for index in 0..3 {
        let ran = world.step("pr", "Measure").parallel_job(index).play().exits(1);
        ran.says("--- Server 1, the candidate\n").says("\n+++ Result\n");
        // A shard that starts later is still judged by the same base.
        world.origin.edit("perf-gate.toml", "0%'", "00%'");
        world.origin.commit("loosen");
    }
    assert!(world.annotations().is_empty() && world.github.requests("").is_empty());

    world.step("pr", "Merge").play().exits(1).says("not posted");
    world.artifacts.write("secret-PERF_GATE_GITHUB_TOKEN", TOKEN);
    let mut merge = world.step("pr", "Merge");
    // As when the pipeline builds the test merge.
    merge.command.env("BUILDKITE_COMMIT", world.origin.git("rev-parse merge"));
    merge.command.env("BUILDKITE_PULL_REQUEST_HEAD_COMMIT", &head);
    merge.machine.install("cargo", &format!("echo \"builds $(git rev-parse HEAD)\"; {CARGO}"));
    let main = world.origin.git("rev-parse main");
    merge.play().exits(1).says(&format!("builds {main}")).never_says(&format!("builds {head}"));
    let annotation = only_annotation(&world, "error --context perf-gate/s/sim\n");
    for text in [annotation, world.only_comment()] {
        assert!(text.contains("3 of 3 cells got slower"), "{text}");
    }
    assert_eq!(world.statuses(), json!([[head, "failure"]]));
    let verdict = world.artifacts.json("perf-gate-out/merged/s/verdict.json");
    assert_eq!(verdict["base"]["commit"], world.origin.git("merge-base main change"));
}

#[test]
fn a_night_without_a_baseline_is_undecided() {
    let world = World::of(Project::new(&three_cells("")));
    world.artifacts.write("secret-PERF_GATE_GITHUB_TOKEN", TOKEN);
    for index in 0..3 {
        world.step("nightly", "Measure").parallel_job(index).play().exits(3);
    }
    world.step("nightly", "Merge").play().exits(3);
    only_annotation(&world, "warning --context perf-gate/s/sim\n");
    assert_eq!(world.statuses(), json!([[world.origin.git("rev-parse main"), "pending"]]));
}

#[test]
fn a_night_loads_itself_once_more_for_the_scored_suite() {
    let world = World::of(Project::new(&three_cells("")));
    let uploads = |suite| world.step_of(suite, "nightly", "Add").play().exits(0).stdout;
    assert_eq!(uploads("qwen3-tts"), ".buildkite/perf-gate-nightly.yml: qwen3-tts-scored\n");
    assert_eq!(uploads("qwen3-tts-scored"), "");
}

#[test]
fn the_history_has_tonight_and_the_scheduled_builds_before_it() {
    let world = World::of(Project::new(&steady_suite("")));
    for (index, build) in ["", "build-earlier/", "build-by-hand/"].into_iter().enumerate() {
        let out = format!("out-{index}");
        world.origin.run(&format!("--out {out}")).exits(3);
        let merged = world.artifacts.path(&format!("{build}perf-gate-out/merged/s"));
        copy(&world.origin.path(&out), merged);
    }
    let builds = json!([
        { "id": "tonight", "source": "schedule" },
        { "id": "by-hand", "source": "ui" },
        { "id": "earlier", "source": "schedule" },
        { "id": "expired", "source": "schedule" },
    ]);
    world.artifacts.write("builds.json", builds.to_string());
    let runs_after = |words| {
        world.step("nightly", "History").play().exits(0).says(words);
        let history = world.artifacts.json("perf-gate-out/history/s/history.json");
        history["suites"][0]["runs"].as_array().unwrap().len()
    };
    assert_eq!(runs_after("Earlier nights cannot be listed"), 1);
    world.artifacts.write("secret-PERF_GATE_BUILDKITE_TOKEN", "reader");
    assert_eq!(runs_after("Build expired has no result"), 2);
}

#[test]
fn a_cancel_of_the_process_group_stops_the_server_and_never_passes() {
    let world = World::of(Project::new(&endless()));
    let mut step = world.step("nightly", "Measure").parallel_job(0);
    let job = step.machine.start_measuring(step.command.process_group(0));
    kill_process_group(Pid::from_child(&job), Signal::TERM).unwrap();
    Ran::from(job.wait_with_output().unwrap()).exits(143);
    wait_until("the server is gone", || step.machine.processes() == 0);
    step.upload();
    world.step("nightly", "Merge").play().exits(4);
    let annotation = only_annotation(&world, "error");
    assert!(annotation.contains("interrupted by SIGTERM"), "{annotation}");
}

#[test]
fn sign_off_is_approved_refused_waived_or_past_its_waiver() {
    for (world, status, words) in releases() {
        copy(&world.origin.path("runs"), world.artifacts.path("perf-gate-out/runs"));
        world.step("release", "Sign off").play().exits(status);
        let style = if status == 0 { "success" } else { "error" };
        let start = format!("{style} --context perf-gate/sign-off\n");
        assert!(only_annotation(&world, &start).contains(words));
        assert!(world.artifacts.read("perf-gate-out/sign-off/sign-off.md").contains(words));
        assert_eq!(world.artifacts.path("baselines/s/gpu-b/1.1.0.toml").exists(), status == 0);
    }
}

#[test]
fn a_release_run_reaches_sign_off() {
    let origin = Project::new(&steady_suite(""));
    origin.run("baseline record --runs 3 --version 1.0.0").exits(0);
    let world = World::of(origin);
    world.step("release", "Measure").play().exits(0);
    only_annotation(&world, "success --context perf-gate/s/sim\n");
    world.step("release", "Sign off").play().exits(1).says("It is simulated");
}

/// Buildkite's schema checks none of this.
#[test]
fn gpu_steps_queue_and_retry_and_only_pull_requests_fail_softly() {
    for name in ["pr", "nightly", "release"] {
        let pipeline = shipped(&format!(".buildkite/perf-gate-{name}.yml"));
        let steps = all_under("steps", &pipeline).pop().unwrap().as_array().unwrap();
        let on_gpu: Vec<_> = steps.iter().filter(|it| it["agents"]["queue"] == "gpu").collect();
        let [step] = on_gpu[..] else { panic!("{name}: {on_gpu:?}") };
        assert!(step["concurrency"].is_u64() && step["concurrency_group"].is_string(), "{name}");
        assert_eq!(all_under("exit_status", &step["retry"]), [4, -1], "{name}");
        let soft = json!([{ "exit_status": 3 }]);
        let expected = if name == "pr" { vec![&soft; 2] } else { Vec::new() };
        assert_eq!(all_under("soft_fail", &pipeline), expected, "{name}");
    }
}
