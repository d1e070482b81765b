//! The GitHub Actions workflows.

use rustix::process::{Pid, Signal, kill_process};

use super::*;

#[test]
fn a_slow_pull_request_fails_against_its_base_and_is_posted_by_the_second_workflow() {
    let world = World::with_baseline(&steady_suite(""));
    // Loosening the tolerance in the same change must not help it.
    let head = world.propose("acme", &steady_suite("--slowdown 4").replace("60%", "900%"));
    let job = world.pull_request_job(&head).fails();
    let job = job.says("\n::error title=perf-gate regressed for s on sim (simulated)::1 of 1 cell");
    let job = job.says("::group::Server 1, the candidate\n");
    assert_eq!(job.log.matches("::group::").count(), job.log.matches("::endgroup::").count());
    assert!(job.summary().contains("**regressed**"));
    let outputs = ["verdict", "exit-status", "hardware"].map(|it| job.output(it).unwrap());
    assert_eq!(outputs, ["regressed", "1", "sim"]);
    let verdict = job.machine.0.json(&format!("{}/verdict.json", job.output("folder").unwrap()));
    assert_eq!(verdict["suites"][0]["base"]["commit"], world.origin.git("rev-parse main"));
    assert!(
        job.summary().contains(&format!("--baseline-ref {}", world.origin.git("rev-parse main")))
    );
    assert!(world.github.requests("").is_empty());

    world.artifacts.write("perf-gate-binary/perf-gate", PLANTED);
    let posting = world.posting_job("acme", &head, "failure").passes();
    assert!(world.only_comment().contains("**regressed**"));
    assert!(posting.summary().contains("**regressed**"));
    assert_eq!(world.statuses(), json!([[head, "failure"]]));
}

#[test]
fn a_pull_request_that_cannot_be_judged_warns_but_a_broken_one_fails() {
    let world = World::of(Project::new(&endless()));
    let head = world.propose("acme", &endless());
    let job = world.pull_request_job(&head).with_variable("BUDGET", "1s");
    let job = job.passes().says("::warning title=perf-gate inconclusive");
    assert_eq!(job.output("exit-status").unwrap(), "3");

    let job = world.pull_request_job(&head);
    job.machine.0.write("checkout/perf-gate.toml", "format = 1\nnonsense = 1\n");
    let job = job.fails().says("::error title=perf-gate::");
    assert_eq!((job.output("exit-status").unwrap().as_str(), job.output("verdict")), ("2", None));
}

#[test]
fn a_suite_that_the_change_does_not_touch_is_green_unmeasured() {
    let (world, head) = World::with_untouched_suite();
    let job = world.pull_request_job(&head).passes();
    assert!(!job.log.contains("Server 1"), "{}", job.log);
    world.posting_job("acme", &head, "success").passes();
    assert_eq!(world.statuses(), json!([[head, "success"]]));
}

#[test]
fn a_night_of_three_shards_has_one_status_and_a_history() {
    let world = World::with_baseline(&three_cells(""));
    let nightly = |name| world.job("nightly", name, "schedule", json!({}));
    assert_eq!(nightly("settings").passes().output("shards").unwrap(), "[1,2,3]");
    for shard in ["1", "2", "3"] {
        let job = nightly("measure").with("matrix.shard", shard).passes();
        assert!(job.summary().contains(&format!("only shard {shard}/3")));
    }
    // Run 40 has an artifact, and that of run 41 has expired.
    world.origin.run("--out out-earlier").exits(0);
    let earlier = world.origin.path("out-earlier");
    let gh = format!(
        r#"case "$2 $3 $5" in
             list*) echo 40 41 ;;
             "download 40 perf-gate-night-on-gpu") cp -R '{}' "$7" ;;
             *) exit 1 ;;
           esac"#,
        earlier.display()
    );
    let merge = || {
        let job = nightly("merge");
        job.machine.install("gh", &gh);
        job
    };
    world.artifacts.write("perf-gate-binary/perf-gate", PLANTED);
    merge().passes().says("No slowdown found in 3 cells").says("Run 41 has no result");
    let history = world.artifacts.json("perf-gate-history-on-gpu/history.json");
    assert_eq!(history["suites"][0]["runs"].as_array().unwrap().len(), 2);

    fs::remove_dir_all(world.artifacts.path("perf-gate-shard-2-on-gpu")).unwrap();
    merge().fails().says("%0AShard 2/3 is missing");
    let main = world.origin.git("rev-parse main");
    assert_eq!(world.statuses(), json!([[main, "success"], [main, "failure"]]));
}

#[test]
fn a_cancel_reaches_the_gate_through_the_steps_shell() {
    let world = World::of(Project::new(&endless()));
    let head = world.propose("acme", &endless());
    let mut job = world.pull_request_job(&head);
    let mut step = job.step("Measure");
    let step = job.machine.start_measuring(&mut step);
    kill_process(Pid::from_child(&step), Signal::INT).unwrap();
    Ran::from(step.wait_with_output().unwrap()).exits(130);
    assert!(job.machine.0.read("log").contains("::endgroup::"));
    wait_until("the server is gone", || job.machine.processes() == 0);
    assert_eq!(["verdict", "exit-status"].map(|it| job.output(it).unwrap()), ["error", "130"]);
    assert!(job.summary().contains("interrupted by SIGINT"));

    copy(&job.machine.0.path("temp/run"), world.artifacts.path("perf-gate-run-on-gpu"));
    world.posting_job("acme", &head, "cancelled").passes().says("Nothing to post");
    assert!(world.github.requests("").is_empty());
}

#[test]
fn a_refreshed_baseline_becomes_a_pull_request_and_simulated_runs_sign_nothing_off() {
    let mut world = World::of(Project::new(&(steady_suite("") + &twin(&steady_suite("")))));
    world.suites = "--suite s --suite t";
    let reason = "--new \"driver\"; $(exit 1)";
    let by_hand = |file, name| {
        let job = world.job(file, name, "workflow_dispatch", json!({}));
        job.with("inputs.reason", reason).with("inputs.previous", "1.0.0")
    };
    by_hand("baseline", "record").with("inputs.version", "1.0.0").passes();
    let job = by_hand("baseline", "propose").with("inputs.version", "1.0.0");
    job.machine.install("gh", r#"echo "gh $*""#);
    job.passes().says("gh pr create --base main --head perf-gate/baseline-51-1");
    world.origin.git("merge perf-gate/baseline-51-1");
    for suite in ["s", "t"] {
        let baseline = world.origin.read(&format!("baselines/{suite}/sim/1.0.0.toml"));
        assert_eq!(baseline.parse::<toml::Table>().unwrap()["reason"].as_str(), Some(reason));
    }

    by_hand("release", "measure").with("inputs.version", "1.1.0").passes();
    by_hand("release", "sign-off").with("inputs.version", "1.1.0").fails().says("It is simulated");
}

#[test]
fn a_baseline_recorded_on_a_tag_is_proposed_to_the_default_branch() {
    let world = World::of(Project::new(&steady_suite("")));
    world.origin.git("tag v1.0.0");
    let tip = world.origin.commit("Later work");
    let on_tag = |name| {
        let job = world.job("baseline", name, "workflow_dispatch", json!({})).on_tag("v1.0.0");
        job.with("inputs.reason", "Release").with("inputs.version", "1.0.0")
    };
    on_tag("record").passes();
    let job = on_tag("propose");
    job.machine.install("gh", r#"if [ "$1" = repo ]; then echo main; else echo "gh $*"; fi"#);
    job.passes().says("gh pr create --base main --head perf-gate/baseline-51-1");
    assert_eq!(world.origin.git("rev-parse perf-gate/baseline-51-1^"), tip);
}

#[test]
fn sign_off_is_approved_refused_waived_or_past_its_waiver() {
    for (world, status, words) in releases() {
        copy(&world.origin.path("runs"), world.artifacts.path("perf-gate-run-on-gpu"));
        let job = world.job("release", "sign-off", "workflow_dispatch", json!({}));
        let job = job.with("inputs.version", "1.1.0").with("inputs.previous", "1.0.0");
        let (job, decision) = match status {
            0 => (job.passes().says("::notice title=perf-gate sign-off::"), "approved"),
            _ => (job.fails().says("::error title=perf-gate sign-off::"), "refused"),
        };
        assert_eq!(job.output("decision").unwrap(), decision);
        assert!(job.summary().contains(words), "{}", job.summary());
        assert!(world.artifacts.read("perf-gate-sign-off/sign-off.md").contains(words));
        let promoted = world.artifacts.path("perf-gate-baselines/s/gpu-b/1.1.0.toml");
        assert_eq!(promoted.exists(), status == 0);
    }
}
