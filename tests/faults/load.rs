//! The server dies, hangs or trickles in the middle of a cell.

use super::*;

/// Short enough to wait for, and a hundred times what a request takes.
const TIMEOUT: &str = "warmup = 0\ntimeout = '1s'";

fn serving(fault: &str) -> Project {
    let project = with_baseline();
    project.write("server.sh", format!("{SIM} --request-log sent.jsonl --fault {fault}"));
    project
}

#[test]
fn a_death_keeps_the_cells_before_it() {
    let project = serving("die-after=5");
    project.run("--out out").exits(4).says("the server died");
    wait_until_nothing_is_left(&project);
    assert!(assert_finished_cells_are_reported(&project) >= 1);
    assert_eq!(project.measurements("out")[0]["completed"], 4);
    assert_never_passes(&project);
}

#[test]
fn a_hung_server_is_sent_nothing_after_the_next_cell() {
    let project = serving("hang-after=7");
    project.edit("perf-gate.toml", "warmup = 0", TIMEOUT);
    project.edit("perf-gate.toml", "[1, 2, 3, 4]", "[3, 2, 4, 1]");
    project.run("--out out").exits(1).says("timed out after 1s").says("hung since");
    wait_until_nothing_is_left(&project);
    let completed: Vec<Value> =
        project.measurements("out").iter().map(|it| it["completed"].clone()).collect();
    assert_eq!(completed, [4, 3, 0, 0]);
    assert_eq!(project.json_lines("sent.jsonl").len(), 12);
    assert_eq!(assert_finished_cells_are_reported(&project), 4);
    assert_never_passes(&project);
}

#[test]
fn a_time_out_ends_its_cell_with_the_requests_in_flight() {
    let project = serving("hang-after=5");
    project.edit("perf-gate.toml", "warmup = 0", TIMEOUT);
    project.edit("perf-gate.toml", "requests = 4", "requests = 50");
    project.run("--case c/c2 --out out").exits(1).says("5 ok, 2 failed");
    assert_eq!(project.json_lines("sent.jsonl").len(), 7);
}

#[test]
fn an_endless_trickle_ends_at_the_timeout_and_spares_the_next_cells() {
    let project = serving("trickle=12");
    project.edit("perf-gate.toml", "warmup = 0", TIMEOUT);
    project.run("--out out").exits(1).says("timed out after 1s").never_says("hung since");
    wait_until_nothing_is_left(&project);
    let requests = project.requests("out");
    let endless = requests.iter().find(|request| request["outcome"] == "timed-out").unwrap();
    assert!(endless["audio_chunks"].as_array().unwrap().len() > 1, "{endless}");
    assert_eq!(project.measurements("out")[3]["completed"], 4);
    assert_never_passes(&project);
}

#[test]
fn a_budget_that_ends_during_start_up_is_inconclusive() {
    let project = serving("never-ready");
    project.run("--budget 300ms --out out").exits(3).says("larger `--budget`");
    wait_until_nothing_is_left(&project);
    assert_never_passes(&project);
}

#[test]
fn an_error_stays_an_error_when_the_budget_ends_during_the_clean_up() {
    let project = without_baseline();
    project.write("server.sh", "exit 7");
    add_to_suite(&project, "stop_command = ['sleep', '3']");
    project.run("--budget 3s --out out").exits(4).says("exited with status 7");
}
