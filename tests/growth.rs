//! What a run writes grows in step with its cells and its errors. `scale/measure.py` has the times.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::stub::{Stub, send};
use crate::support::{BINARY, Project, Ran, sim_suite};

const ONE_REQUEST: &str =
    "backend = 'openai-audio-speech'\nconcurrency = 1\nwarmup = 0\nrequests = 1";

fn with_cells(count: usize, flags: &str) -> Project {
    let cases =
        (1..count).map(|index| format!("[[suite.s.case]]\nname = 'c{index}'\n{ONE_REQUEST}\n"));
    Project::new(
        &(sim_suite(&format!("--speed 1000 --output-scale 0.01 {flags}"), ONE_REQUEST)
            + &String::from_iter(cases)),
    )
}

#[test]
#[cfg(target_os = "linux")]
fn ten_times_the_cells_write_at_most_twelve_times_the_bytes() {
    let written = |cells| {
        let project = with_cells(cells, "");
        // A shell's count takes in that of the children it has waited for.
        let script = format!("'{BINARY}' --out out > /dev/null 2>&1; grep wchar /proc/$$/io");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).current_dir(project.path("")).env_clear();
        let said = Ran::of(shell.env("PATH", std::env::var("PATH").unwrap())).exits(0).stdout;
        assert!(project.measurements("out").len() >= cells);
        said.split_whitespace().last().unwrap().parse::<u64>().unwrap()
    };
    let (small, large) = (written(15), written(150));
    assert!(large <= 12 * small, "{small} to {large}");
}

#[test]
fn a_long_run_that_is_killed_keeps_every_finished_cell() {
    let project = with_cells(20, "--fault hang-after=15");
    let mut gate = crate::server::fixture::Running::gate(&project);
    let journal = || std::fs::read_to_string(project.path("out/journal.jsonl")).unwrap_or_default();
    crate::support::wait_until("15 cells are saved", || journal().matches('\n').count() == 7);
    assert!(gate.is_running());
    drop(gate);
    project.write("out/journal.jsonl", journal() + "{\"format\": 1, \"af");
    project.run("report out").exits(0).says("c14/c1").never_says("c15/c1");
    project.run("check out --out checked").exits(4);
    assert_eq!(project.measurements("checked").len(), 15);
}

#[test]
fn errors_that_each_hold_an_id_are_counted_together() {
    let next = AtomicU32::new(0);
    let stub = Stub::start(move |stream| {
        send(
            stream,
            format!(
                "HTTP/1.1 500 No\r\n\r\nrequest {} failed",
                next.fetch_add(1, Ordering::SeqCst)
            ),
        );
    });
    let project =
        Project::new(&sim_suite("", &ONE_REQUEST.replace("requests = 1", "requests = 100")));
    project
        .run(&format!("--url {} --out out", stub.url))
        .exits(1)
        .says("80 requests failed: `other reasons`");
    assert_eq!(project.measurements("out")[0]["failures"].as_array().unwrap().len(), 21);
}
