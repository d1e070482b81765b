//! The Buildkite pipelines.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process_group};

use super::*;
use crate::support::{all_under, shipped, yaml};

#[track_caller]
fn only_annotation(world: &World, start: &str) -> String {
    let mut annotations = world.annotations();
    assert!(annotations.len() == 1 && annotations[0].starts_with(start), "{annotations:#?}");
    annotations.remove(0)
}

#[test]
fn three_shards_of_a_pull_request_make_one_annotation_and_one_comment() {
    let world = World::with_baseline(&three_cells(""));
    // No step on the queue that can read the token may run the change's own script.
    world.propose("acme", &three_cells("--slowdown 4"));
    world.origin.git("switch change");
    world.origin.write(".ci/perf-gate/install.sh", PLANTED);
    let head = world.origin.commit("plant");
    world.origin.git("switch main");
    world.github.push(7, "acme", "change", &head);
    world.step("pr", "Pin").play().exits(0);
    for index in 0..3 {
        let ran = world.step("pr", "Measure").parallel_job(index).play().exits(1);
        ran.says("--- Server 1, the candidate\n").says("\n+++ Result\n");
        // A shard that starts later is still judged by the same base.
        world.origin.edit("perf-gate.toml", "0%'", "00%'");
        world.origin.commit("loosen");
    }
    assert!(world.annotations().is_empty() && world.github.requests("").is_empty());

    world.artifacts.write("perf-gate-out/bin/perf-gate", PLANTED);
    world.step("pr", "Merge").play().exits(1).says("not posted");
    world.artifacts.write("secret-PERF_GATE_GITHUB_TOKEN", TOKEN);
    let mut merge = world.step("pr", "Merge");
    // As when the pipeline builds the test merge.
    merge.command.env("BUILDKITE_COMMIT", world.origin.git("rev-parse merge"));
    merge.command.env("BUILDKITE_PULL_REQUEST_HEAD_COMMIT", &head);
    merge.play().exits(1).never_says("planted");
    let annotation = only_annotation(&world, "error --context perf-gate/");
    for text in [annotation, world.only_comment()] {
        assert!(text.contains("3 of 3 cells got slower"), "{text}");
    }
    assert_eq!(world.statuses(), json!([[head, "failure"]]));
    let verdict = world.artifacts.json("perf-gate-out/merged/verdict.json");
    assert_eq!(verdict["suites"][0]["base"]["commit"], world.origin.git("merge-base main change"));
}

#[test]
fn a_suite_that_the_change_does_not_touch_is_green_unmeasured() {
    let (world, head) = World::with_untouched_suite();
    world.artifacts.write("secret-PERF_GATE_GITHUB_TOKEN", TOKEN);
    world.step("pr", "Pin").play().exits(0);
    for index in 0..3 {
        world.step("pr", "Measure").parallel_job(index).play().exits(0).never_says("Server 1");
    }
    world.step("pr", "Merge").play().exits(0);
    assert_eq!(world.statuses(), json!([[head, "success"]]));
}

#[test]
fn a_night_of_two_suites_without_baselines_is_undecided_and_has_a_history() {
    let mut world = World::of(Project::new(&(three_cells("") + &twin(&steady_suite("")))));
    world.suites = "--suite s --suite t";
    world.artifacts.write("secret-PERF_GATE_GITHUB_TOKEN", TOKEN);
    world.step("nightly", "Get").play().exits(0);
    for index in 0..3 {
        world.step("nightly", "Measure").parallel_job(index).play().exits(3);
    }
    world.artifacts.write("perf-gate-out/bin/perf-gate", PLANTED);
    world.step("nightly", "Merge").play().exits(3);
    only_annotation(&world, "warning --context perf-gate/");
    let main = world.origin.git("rev-parse main");
    assert_eq!(world.statuses(), json!([[main, "pending"], [main, "pending"]]));
    world.step("nightly", "History").play().exits(0);
    let history = world.artifacts.json("perf-gate-out/history/history.json");
    assert_eq!(history["suites"].as_array().unwrap().len(), 2);
}

#[test]
fn every_pipeline_keeps_its_steps_in_pods() {
    let world = World::of(Project::empty());
    let pods = shipped(".buildkite/perf-gate-kubernetes.yml");
    for name in ["pr", "nightly", "release"] {
        let mut load = world.step("kubernetes", "Load");
        load.command.env("PERF_GATE_PIPELINE", name);
        let loaded = yaml(&load.play().exits(0).stdout);
        let own = shipped(&format!(".buildkite/perf-gate-{name}.yml"));
        for key in ["env", "command", "depends_on", "parallelism", "retry", "artifact_paths", "if"]
        {
            assert_eq!(all_under(key, &loaded), all_under(key, &own), "{name}: {key}");
        }
        for step in all_under("steps", &loaded).pop().unwrap().as_array().unwrap() {
            let machine = &pods[if step["label"] == "Measure" { "gpu" } else { "cpu" }];
            assert!(["agents", "plugins"].iter().all(|key| step[key] == machine[key]), "{step}");
        }
    }
    let mut load = world.step("kubernetes", "Load");
    load.command.env("PERF_GATE_PIPELINE", "weekly");
    assert_eq!(load.play().exits(2).stdout, "");
}

#[test]
fn the_history_has_tonight_and_the_scheduled_builds_before_it() {
    let world = World::of(Project::new(&steady_suite("")));
    for (index, build) in ["", "build-earlier/", "build-by-hand/"].into_iter().enumerate() {
        let out = format!("out-{index}");
        world.origin.run(&format!("--out {out}")).exits(3);
        let merged = world.artifacts.path(&format!("{build}perf-gate-out/merged"));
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
        let history = world.artifacts.json("perf-gate-out/history/history.json");
        history["suites"][0]["runs"].as_array().unwrap().len()
    };
    assert_eq!(runs_after("Earlier nights cannot be listed"), 1);
    world.artifacts.write("secret-PERF_GATE_BUILDKITE_TOKEN", "reader");
    assert_eq!(runs_after("Build expired has no result"), 2);
}

#[test]
fn a_cancel_of_the_process_group_stops_the_server_and_never_passes() {
    let world = World::of(Project::new(&endless()));
    world.step("nightly", "Get").play().exits(0);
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
    world.step("release", "Get").play().exits(0);
    for index in 0..2 {
        world.step("release", "Measure").parallel_job(index).play().exits(0);
    }
    world.step("release", "Sign off").play().exits(1).says("It is simulated");
}

/// Buildkite's schema checks none of this.
#[test]
fn gpu_steps_queue_and_only_pull_requests_fail_softly() {
    for name in ["pr", "nightly", "release"] {
        let pipeline = shipped(&format!(".buildkite/perf-gate-{name}.yml"));
        let steps = all_under("steps", &pipeline).pop().unwrap().as_array().unwrap();
        let on_gpu: Vec<_> = steps.iter().filter(|it| it["agents"]["queue"] == "gpu").collect();
        let [step] = on_gpu[..] else { panic!("{name}: {on_gpu:?}") };
        assert!(step["concurrency"].is_u64() && step["concurrency_group"].is_string(), "{name}");
        let soft = json!([{ "exit_status": 3 }]);
        let expected = if name == "pr" { vec![&soft; 2] } else { Vec::new() };
        assert_eq!(all_under("soft_fail", &pipeline), expected, "{name}");
    }
}
