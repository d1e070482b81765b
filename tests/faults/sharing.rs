//! Others on the machine: a program on the port, or a second gate. `gpu.rs` has the shared GPU.

use std::net::TcpListener;

use super::*;
use crate::server::fixture::Running;

#[test]
fn a_port_that_is_taken_before_the_server_binds_it_is_an_error() {
    let project = without_baseline();
    project.write("server.sh", format!("echo $PORT > port; {}; {SIM}", pause("loading")));
    let gate = Running::gate(&project);
    let port: u16 = wait_for_line(&project, "port").parse().unwrap();
    let other = TcpListener::bind(("127.0.0.1", port)).unwrap();
    std::thread::spawn(move || other.incoming().for_each(drop));
    resume(&project, "loading");
    gate.finish().exits(4).says("before it was ready").says("cannot listen on");
    wait_until_nothing_is_left(&project);
}

#[test]
fn a_run_folder_has_one_writer_at_a_time() {
    let project = with_baseline();
    project.run("--out out-other").exits(0);
    project.write("server.sh", format!("{}; {SIM}", pause("loading")));
    let first = Running::gate(&project);
    wait_for_pause(&project, "loading");
    for second in ["run", "baseline record", "check out", "check out-other"] {
        project.run(&format!("{second} --out out")).exits(4).says("another perf-gate is writing");
    }
    project.run("--out out --no-such-flag").exits(2);
    assert_eq!(project.json("out/verdict.json")["verdict"], "error");
    assert_never_passes(&project);

    resume(&project, "loading");
    first.finish().exits(0);
    assert_eq!(project.requests("out").len(), 16);
}

#[test]
fn two_recordings_at_once_use_their_own_servers_and_lose_no_run() {
    let project = with_baseline();
    project.write("server.sh", format!("{}; {SIM} --request-log sent-$PORT", pause("loading")));
    let record = || Running::spawn(&mut project.command("baseline record --runs 1 --extend"));
    let gates = [record(), record()];
    wait_for_pause(&project, "loading");
    wait_until("both servers are loading", || project.read("loading").len() == 2);
    resume(&project, "loading");
    gates.into_iter().for_each(|gate| drop(gate.finish().exits(0)));
    wait_until_nothing_is_left(&project);
    assert_eq!(runs_in_baseline(&project), 3);
    let names = fs::read_dir(project.path("")).unwrap().flatten().map(|entry| entry.file_name());
    let logs = names.filter_map(|name| name.into_string().ok()).filter(|n| n.starts_with("sent-"));
    assert_eq!(logs.map(|log| project.json_lines(&log).len()).collect::<Vec<_>>(), [16, 16]);
}
