//! The disk fills. A limit on the size of files stands in for it, since that needs no root.

use rustix::process::{Resource, Rlimit, prlimit};

use super::*;
use crate::server::fixture::Running;
use crate::support::Ran;

fn limited(project: &Project, blocks_of_512: usize, arguments: &str) -> Ran {
    Ran::of(&mut after_shell(project, &format!("ulimit -f {blocks_of_512}"), arguments))
}

/// Runs the gate, which from the pause named `full` on can write no file larger than `bytes`.
fn filling(project: &Project, bytes: u64, arguments: &str) -> Ran {
    let gate = Running::spawn(&mut project.command(arguments));
    wait_for_pause(project, "full");
    let limit = Rlimit { current: Some(bytes), maximum: Some(bytes) };
    prlimit(Some(gate.pid()), Resource::Fsize, limit).unwrap();
    resume(project, "full");
    let ran = gate.finish();
    wait_until_nothing_is_left(project);
    ran
}

fn pause_at_stop(project: &Project) {
    add_to_suite(project, &format!("stop_command = ['sh', '-c', '{}']", pause("full")));
}

#[test]
fn before_the_server_starts_even_over_an_earlier_pass() {
    let project = with_baseline();
    // Room for nothing, and for the manifest alone.
    for blocks in [0, 8] {
        project.run("--out out").exits(0);
        limited(&project, blocks, "--out out").exits(4).says("cannot write").never_says("Server 1");
        assert_never_passes(&project);
    }
}

#[test]
fn at_the_first_cell() {
    let project = with_baseline();
    project.write("server.sh", format!("{}; {SIM}", pause("full")));
    filling(&project, 0, "--out out").exits(4).says("cannot write").never_says("Saved in");
    assert_never_passes(&project);
}

#[test]
fn between_the_passes_of_a_recording() {
    let project = with_baseline();
    let before = project.read(BASELINE);
    pause_at_stop(&project);
    filling(&project, 0, "baseline record --runs 2 --out out").exits(4).says("cannot write");
    assert_eq!(project.read(BASELINE), before);
    assert_eq!(assert_finished_cells_are_reported(&project), 4);
    assert_never_passes(&project);
}

#[test]
fn with_room_for_the_last_manifest_but_not_the_reports() {
    let project = with_baseline();
    project.run("--out out").exits(0);
    let size = |name| project.path(name).metadata().unwrap().len();
    let bytes = (size("out/manifest.json") + size("out/report.html")) / 2;
    pause_at_stop(&project);
    filling(&project, bytes, "--out out").exits(4).says("cannot write");
    assert_eq!(project.json("out/verdict.json")["verdict"], "error");
    // The run itself is whole, and need not be measured again.
    project.run("check out --out out").exits(0);
}

#[test]
fn while_a_baseline_or_a_checked_copy_is_written() {
    let project = with_baseline();
    project.run("--out out").exits(0);
    let before = project.read(BASELINE);
    for blocks in [0, 1, before.len() / 512] {
        limited(&project, blocks, "baseline update out").exits(4).says("cannot write");
        assert_eq!(project.read(BASELINE), before);
        assert_eq!(fs::read_dir(project.path("baselines/s/sim")).unwrap().count(), 1);

        limited(&project, blocks, "check out --out copy").exits(4).says("cannot write");
        assert!(!project.path("copy/verdict.json").exists());
        project.run("check out --out copy").exits(0);
    }
}

#[test]
fn a_log_that_no_longer_fits_costs_neither_the_run_nor_a_commands_answer() {
    let project = without_baseline();
    let noise = "seq 100000";
    project.write("server.sh", format!("{noise}; {SIM}"));
    add_to_suite(&project, &format!("version_command = ['sh', '-c', '{noise}; echo 2.0.0']"));
    limited(&project, 1000, "baseline record --runs 1").exits(0).says("2.0.0.toml");
}

#[test]
fn a_release_is_promoted_whole_or_not_at_all() {
    let project = crate::sign_off::project();
    crate::sign_off::release(&project, 100.0, |run| {
        run["setup"]["driver"] = "x".repeat(20_000).into()
    });
    limited(&project, 30, "sign-off runs --version 1.1.0 --promote")
        .exits(4)
        .says("gpu-b/1.1.0.toml");
    assert_eq!(fs::read_dir(project.path("baselines/s/gpu-a")).unwrap().count(), 1);
}
