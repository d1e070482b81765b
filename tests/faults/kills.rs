//! SIGKILL for a gate with one server at random moments, and what the next run does with the remains.

use std::time::Instant;

use rand::RngExt;
use rustix::process::{Signal, kill_process, kill_process_group};

use super::moments::{Moment, moments};
use super::*;
use crate::server::fixture::Running;
use crate::support::Ran;

/// Times `arguments` once, and then kills it at a moment of that time for each seed.
fn kill_at_random(project: &Project, arguments: &str, mut inspect: impl FnMut()) {
    let baseline = project.read(BASELINE);
    let began = Instant::now();
    project.run(arguments).exits(0);
    let lifetime = began.elapsed();
    for Moment { seed, share, mut random } in moments(3) {
        project.write(BASELINE, &baseline);
        let delay = lifetime.mul_f64(share);
        let kill = if random.random() { kill_process } else { kill_process_group };
        let gate = Running::spawn(&mut project.command(arguments));
        std::thread::sleep(delay);
        let _ = kill(gate.pid(), Signal::KILL);
        let Ran { status, stderr, .. } = gate.finish();
        println!("seed {seed}: after {delay:?} of {lifetime:?}, status {status:?}");
        assert!(matches!(status, None | Some(0)), "{stderr}");
        wait_until_nothing_is_left(project);
        inspect();
    }
    project.run(arguments).exits(0);
}

/// Whether `out` holds a whole run, as it does if the kill came before the gate began or after it
/// had measured. Anything less must be reportable, and refused.
fn inspect_run(project: &Project, measurements: usize) -> bool {
    let is_there = project.path("out/manifest.json").exists();
    if is_there && project.json("out/manifest.json")["progress"]["state"] == "finished" {
        assert_eq!(project.measurements("out").len(), measurements);
        return true;
    }
    assert_never_passes(project);
    if is_there {
        project.run("check out").exits(4);
    }
    if project.path("out/verdict.json").exists() {
        println!("  partial, with {} cells", assert_finished_cells_are_reported(project));
    }
    false
}

#[test]
fn of_a_run() {
    let project = with_baseline();
    let before = project.read(BASELINE);
    kill_at_random(&project, "run --out out", || {
        inspect_run(&project, 4);
        assert_eq!(project.read(BASELINE), before);
    });
}

#[test]
fn of_a_recording() {
    let project = with_baseline();
    let before = project.read(BASELINE);
    kill_at_random(&project, "baseline record --runs 2 --out out", || {
        let is_whole = inspect_run(&project, 8);
        assert!(project.read(BASELINE) == before || is_whole && runs_in_baseline(&project) == 2);
    });
}

#[test]
fn of_an_update() {
    let project = with_baseline();
    project.run("--out out").exits(0);
    let before = project.read(BASELINE);
    project.run("baseline update out").exits(0);
    let after = project.read(BASELINE);
    project.write(BASELINE, &before);
    kill_at_random(&project, "baseline update out", || {
        assert!([&before, &after].contains(&&project.read(BASELINE)));
    });
}

#[test]
fn the_next_writer_removes_what_a_kill_left_half_written() {
    let project = with_baseline();
    let removes = |arguments, folders: &[&str]| {
        let halves = Vec::from_iter(folders.iter().map(|it| format!("{it}/{UNFINISHED}a1B2c3")));
        halves.iter().for_each(|half| project.write(half, "form"));
        project.run(arguments).exits(0);
        assert!(!halves.iter().any(|half| project.path(half).exists()));
    };
    removes("baseline record --runs 1 --out out", &["out", "baselines/s/sim"]);
    removes("--all-suites --out out", &["out/requests"]);
    removes("--all-suites --out out", &["out/suites/s/requests", "out/suites/s/worst-clips"]);
}

#[test]
fn a_suite_that_was_under_way_is_reported_with_its_finished_cells() {
    let project = with_baseline();
    project.write("server.sh", format!("{SIM} --fault hang-after=4"));
    let gate = Running::spawn(&mut project.command("--all-suites --out out"));
    let has_measured = |out: &String| !project.measurements(out).is_empty();
    wait_until("a cell is finished", || run_folders(&project).iter().any(has_measured));
    kill_process(gate.pid(), Signal::KILL).unwrap();
    gate.finish();
    wait_until_nothing_is_left(&project);
    assert_eq!(assert_finished_cells_are_reported(&project), 1);
    project.run("report out").exits(0).says("Verdict: error").says("the gate was killed");
}

#[test]
fn the_next_run_removes_the_worktree_of_a_killed_one_and_no_other() {
    let project = without_baseline();
    let (preparing, root) = (pause("$HOME/preparing"), project.path(""));
    add_to_suite(&project, &format!("prepare_command = ['sh', '-c', '{preparing}']"));
    project.write("code", "1");
    project.commit("base");
    project.write("code", "2");
    project.git("worktree add --detach tmp/perf-gate-review/checkout");
    let gate = |arguments| {
        let mut command = project.command(arguments);
        command.env("TMPDIR", root.join("tmp"));
        command
    };
    let worktrees = || {
        let folders = fs::read_dir(project.path("tmp")).unwrap().count();
        (project.git("worktree list").lines().count() - 1, folders)
    };

    let killed = Running::spawn(&mut gate("--against HEAD"));
    wait_for_pause(&project, "preparing");
    Ran::of(&mut gate("--case c/c1")).exits(3);
    assert_eq!(worktrees(), (2, 2), "a live gate keeps its own");
    kill_process(killed.pid(), Signal::KILL).unwrap();
    killed.finish();
    wait_until_nothing_is_left(&project);
    // As if git had been killed too, while it added or removed the worktree.
    let folders = fs::read_dir(project.path("tmp")).unwrap().map(|it| it.unwrap().path());
    for folder in folders.filter(|it| !it.ends_with("perf-gate-review")) {
        fs::remove_file(folder.join("checkout/.git")).unwrap();
    }
    Ran::of(&mut gate("--case c/c1")).exits(3);
    assert_eq!(worktrees(), (1, 1));
    assert!(project.path("tmp/perf-gate-review/checkout/server.sh").exists());
}
