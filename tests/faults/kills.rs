//! SIGKILL at seeded random moments. `PERF_GATE_KILLS=100` tries that many for each command.

use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustix::process::{Signal, kill_process, kill_process_group};

use super::*;
use crate::server::fixture::Running;
use crate::support::Ran;

/// Times `arguments` once, and then kills it at a moment of that time for each seed.
fn kill_at_random(project: &Project, arguments: &str, mut inspect: impl FnMut()) {
    let baseline = project.read(BASELINE);
    let began = Instant::now();
    project.run(arguments).exits(0);
    let lifetime = began.elapsed();
    let seeds = std::env::var("PERF_GATE_KILLS").map_or(3, |count| count.parse().unwrap());
    for seed in 0..seeds {
        project.write(BASELINE, &baseline);
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        // Each seed has its own stretch, so that even a few cover the start and the end.
        let delay: Duration =
            lifetime.mul_f64((seed as f64 + random.random::<f64>()) / seeds as f64);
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
    let halves = ["out", "baselines/s/sim"].map(|it| format!("{it}/.perf-gate-unfinished-a1B2c3"));
    halves.iter().for_each(|half| project.write(half, "form"));
    project.run("baseline record --runs 1 --out out").exits(0);
    assert!(!halves.iter().any(|half| project.path(half).exists()));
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
    Ran::of(&mut gate("--case c/c1")).exits(3);
    assert_eq!(worktrees(), (1, 1));
    assert!(project.path("tmp/perf-gate-review/checkout/server.sh").exists());
}
