//! Standard output and standard error are closed, have lost their reader, or are full.

use std::fs::File;
use std::net::{TcpListener, TcpStream};

use super::*;
use crate::support::{Ran, Sim};

fn broken_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

fn full_device() -> Stdio {
    File::options().write(true).open("/dev/full").unwrap().into()
}

/// With a baseline, a run in `out`, and something to import.
fn project() -> Project {
    let project = with_baseline();
    project.write(
        "tests.json",
        r#"[{"test_name": "t", "server_params": {"model": "m"}, "benchmark_params": [
            {"backend": "openai-chat", "num_prompts": 4, "max_concurrency": 1}]}]"#,
    );
    project.run("--out out").exits(0);
    project
}

#[test]
fn no_command_minds_that_nobody_listens() {
    let (project, sim) = (project(), Sim::start("--speed 50"));
    project.commit("start");
    let bench = format!("bench --base-url {} --backend openai-chat --num-prompts 1", sim.url());
    let commands = [
        ("--help", 0),
        ("--no-such-flag", 2),
        ("plan", 0),
        ("run --case c/c1", 0),
        (&bench, 0),
        ("check out", 0),
        ("report out", 0),
        ("publish out", 4),
        ("sign-off out --version 1.0.0", 1),
        ("history out", 0),
        ("bisect --good HEAD --bad HEAD", 2),
        ("baseline update out", 0),
        ("baseline record --runs 1 --case c/c1 --extend", 0),
        ("baseline list", 0),
        ("baseline show", 0),
        ("baseline diff out", 0),
        ("import tests.json", 0),
        ("init elsewhere", 0),
        ("completions bash", 0),
    ];
    for (arguments, status) in commands {
        let mut broken = project.command(arguments);
        broken.stdout(broken_pipe()).stderr(broken_pipe());
        for mut command in [broken, after_shell(&project, "exec <&- >&- 2>&-", arguments)] {
            assert_eq!(command.status().unwrap().code(), Some(status), "{command:?}");
            let _ = fs::remove_dir_all(project.path("elsewhere"));
        }
    }
    assert_eq!(runs_in_baseline(&project), 4);
    wait_until_nothing_is_left(&project);
}

#[test]
fn the_simulator_serves_on() {
    let project = Project::empty();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let flags = format!("--port {} --startup-delay 1ms --fault die-after=0", address.port());
    let mut command = project.command(&format!("sim {flags}"));
    let mut sim = command.stdout(broken_pipe()).stderr(broken_pipe()).spawn().unwrap();
    let is_settled = || TcpStream::connect(address).is_ok() || sim.try_wait().unwrap().is_some();
    wait_until("it listens", is_settled);
    project.run(&format!("bench --base-url http://{address} --backend openai-chat"));
    wait_until("its fault has ended it", || sim.try_wait().unwrap().is_some());
    assert_eq!(sim.wait().unwrap().code(), Some(0));
}

#[test]
fn output_that_is_lost_fails_the_command_unless_it_has_a_verdict_to_give() {
    let project = project();
    let commands = [
        ("report out --format html", 4),
        ("import tests.json", 4),
        ("completions zsh", 4),
        ("check out", 0),
    ];
    for (arguments, status) in commands {
        let ran = Ran::of(project.command(arguments).stdout(full_device()));
        ran.exits(status).says("No space left");
    }
    Ran::of(project.command("run").stderr(full_device())).exits(0).says("Verdict: pass");
}
