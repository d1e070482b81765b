//! Runs ended at random moments, and resumed.

use std::time::Instant;

use rand::RngExt;

use super::*;
use crate::faults::moments::{Moment, moments};
use crate::faults::{run_folders, wait_until_nothing_is_left};
use crate::support::STEADY_CASE;

/// `in_flight` is how many requests may be sent for nothing.
fn end_and_resume(project: &Project, flags: &str, status: i32, in_flight: usize) {
    let gate = format!("{flags} {RESUME}");
    let began = Instant::now();
    project.run(&gate).exits(status);
    let (lifetime, verdict) =
        (began.elapsed(), project.json("out/verdict.json")["verdict"].clone());
    for Moment { seed, share, mut random } in moments(1) {
        std::fs::remove_dir_all(project.path("out")).unwrap();
        project.write("out-sent.jsonl", "");
        let delay = lifetime.mul_f64(share);
        let signal = [Signal::KILL, Signal::TERM, Signal::INT][random.random_range(0..3)];
        let running = Running::spawn(&mut project.command(&gate));
        std::thread::sleep(delay);
        let _ = kill_process(running.pid(), signal);
        running.finish();
        wait_until_nothing_is_left(project);
        let before = sent(project);

        project.run(&gate).exits(status);
        assert_eq!(project.json("out/verdict.json")["verdict"], verdict);
        wait_until_nothing_is_left(project);
        assert_eq!(project.git("worktree list").lines().count(), 1);
        let wasted = sent(project) - requests_kept(project);
        println!("seed {seed}: {signal:?} after {before} requests, {wasted} of them for nothing");
        assert!(wasted <= in_flight, "{wasted} requests were sent for nothing");
    }
}

/// Those of the measurements that the verdict rests on.
fn requests_kept(project: &Project) -> usize {
    let of_run = |out: &str| {
        let (kept, key) = (project.measurements(out), |it: &serde_json::Value| {
            (it["start"].clone(), it["cell"].clone())
        });
        project.requests(out).iter().filter(|row| kept.iter().any(|it| key(it) == key(row))).count()
    };
    run_folders(project).iter().map(|out| of_run(out)).sum()
}

fn with_baseline(case: &str, suite_keys: &str, then: &str) -> Project {
    let project = project_of(case, suite_keys);
    project.run("baseline record --runs 2").exits(0);
    project.commit("baseline");
    serve_with(&project, then);
    project.commit("change");
    project
}

/// More cells than a manifest is saved whole for.
fn many_cells() -> String {
    QUICK_CASE.replace("concurrency = 1", &format!("concurrency = {:?}", Vec::from_iter(1..=12)))
}

#[test]
fn of_a_pass() {
    end_and_resume(&with_baseline(&many_cells(), "", ""), "", 0, 2);
}

#[test]
fn of_failed_requests() {
    end_and_resume(&with_baseline(&many_cells(), "", "--fault no-audio=2"), "", 1, 2);
}

#[test]
fn of_a_regression() {
    end_and_resume(&with_baseline(STEADY_CASE, "", "--slowdown 6"), "", 1, 4);
}

#[test]
fn of_builds_in_turn() {
    end_and_resume(&with_baseline(STEADY_CASE, "", "--slowdown 6"), "--against HEAD~1", 1, 2 * 4);
}

#[test]
fn of_interleaved_builds() {
    let project = with_baseline(STEADY_CASE, "comparison = 'interleave'", "--slowdown 6");
    // On a busy machine, a pair may take each of its three blocks twice, in up to four passes.
    end_and_resume(&project, "--against HEAD~1", 1, 2 * (1 + 3 * 2 * 4));
}

#[test]
fn of_several_suites() {
    let project = project_of(&QUICK_CASE.replace("concurrency = 1", "concurrency = [1, 2, 3]"), "");
    project.write("perf-gate.toml", project.read("perf-gate.toml") + "[suite.t]\nextends = 's'\n");
    project.run("baseline record --all-suites --runs 1").exits(0);
    end_and_resume(&project, "--all-suites", 0, 2);
}
