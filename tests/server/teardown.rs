//! However a run ends, the server's workers go and nothing else does.

use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::fixture::{Running, SIM, suite, wait_for_line};
use crate::support::{Project, Ran, wait_until};

/// Two workers that ignore SIGTERM. The second is an orphan in a session of its own with an empty
/// environment, so nothing but adoption ties it to the server.
const WORKERS: &str = r#"
    echo $$ > server.pid; echo $PPID > watchdog.pid
    sh -c 'trap "" TERM; echo $$ > worker.pid; exec sleep 300' &
    (setsid env -i PATH="$PATH" sh -c 'trap "" TERM; echo $$ > stray.pid; exec sleep 300' &)
    until [ -s worker.pid ] && [ -s stray.pid ]; do sleep 0.02; done
    echo > workers.up
"#;
/// It prints first, which would end it if the log went through a gate that is dead.
const STOP_COMMAND: &str =
    r#"stop_command = ["sh", "-c", "echo stopping; echo {port} >> stopped"]"#;
const HANGS_UNDER_LOAD: &str = "--fault hang --request-log requests.jsonl";

struct Scene {
    project: Project,
    gate: Running,
    bystander: Running,
}

impl Scene {
    fn start(last_line: &str, keys: &str) -> Self {
        let project = suite(&format!("echo $PORT > port{WORKERS}{last_line}"), keys);
        let bystander = Running::spawn(Command::new("sleep").arg("300"));
        let gate = Running::gate(&project);
        wait_for_line(&project, "workers.up");
        Self { project, gate, bystander }
    }

    fn under_load(keys: &str) -> Self {
        let scene = Self::start(&format!("{SIM} {HANGS_UNDER_LOAD}"), keys);
        wait_for_line(&scene.project, "requests.jsonl");
        scene
    }

    /// Everything must be gone by the time the gate exits, unless it was killed outright.
    #[track_caller]
    fn ends_clean(mut self) -> (Ran, Project) {
        let ran = self.gate.finish();
        let ours = ["server", "worker", "stray", "watchdog"];
        let is_left = |name: &&str| is_running(pid(&self.project, name));
        if ran.status.is_none() {
            wait_until("the watchdog has cleaned up", || !ours.iter().any(is_left));
        }
        assert_eq!(ours.into_iter().find(is_left), None, "{}", ran.output());
        assert!(self.bystander.is_running());
        (ran, self.project)
    }
}

fn pid(project: &Project, name: &str) -> Pid {
    Pid::from_raw(wait_for_line(project, &format!("{name}.pid")).parse().unwrap()).unwrap()
}

fn is_running(pid: Pid) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
fn assert_stopped_once(project: &Project) {
    assert_eq!(project.read("stopped"), project.read("port"));
}

#[test]
fn a_normal_stop_allows_15_seconds_and_then_kills() {
    let since = Instant::now();
    let (ran, project) = Scene::start(SIM, STOP_COMMAND).ends_clean();
    ran.exits(3);
    assert!(since.elapsed() >= Duration::from_secs(15));
    assert_stopped_once(&project);
}

#[test]
fn after_a_crash() {
    let (ran, project) =
        Scene::start(&format!("{SIM} --fault die-after=1"), STOP_COMMAND).ends_clean();
    ran.exits(4);
    assert_stopped_once(&project);
}

#[test]
fn after_a_start_up_timeout() {
    let scene = Scene::start("exec sleep 300", r#"startup_timeout = "4s""#);
    scene.ends_clean().0.exits(4).says("was not ready");
}

#[test]
fn after_sigint_or_sigterm_under_load() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let scene = Scene::under_load(STOP_COMMAND);
        kill_process_group(scene.gate.pid(), signal).unwrap();
        let (ran, project) = scene.ends_clean();
        ran.exits(status);
        assert_eq!(project.json("out/verdict.json")["verdict"], "error");
        assert_stopped_once(&project);
    }
}

#[test]
fn a_signal_while_loading_cuts_the_grace_period_and_a_stuck_stop_command_short() {
    // Left alone, each would get 15 s, and so leave its mark.
    let server = "trap 'sleep 13; touch waited' TERM; echo > trapped; sleep 300 & wait";
    let scene = Scene::start(server, r#"stop_command = ["sh", "-c", "sleep 13; touch waited"]"#);
    wait_for_line(&scene.project, "trapped");
    kill_process(scene.gate.pid(), Signal::TERM).unwrap();
    let (ran, project) = scene.ends_clean();
    ran.exits(143).says("the stop command took too long");
    assert!(!project.path("waited").exists());
}

#[test]
fn after_sigkill_of_the_gate_or_its_whole_group() {
    for kill in [kill_process, kill_process_group] {
        let scene = Scene::under_load(STOP_COMMAND);
        kill(scene.gate.pid(), Signal::KILL).unwrap();
        assert_stopped_once(&scene.ends_clean().1);
    }
}

#[test]
fn after_sigkill_of_the_watchdog() {
    let scene = Scene::under_load("");
    kill_process(pid(&scene.project, "watchdog"), Signal::KILL).unwrap();
    scene.ends_clean().0.exits(4).says("lost its watchdog");
}

#[test]
fn after_sigkill_of_the_gate_during_a_version_command() {
    let keys = r#"version_command = ["sh", "server.sh"]"#;
    let scene = Scene::start("exec sleep 300", keys);
    kill_process_group(scene.gate.pid(), Signal::KILL).unwrap();
    assert_eq!(scene.ends_clean().0.status, None);
}

#[test]
fn the_server_leads_its_own_group_and_gets_sigterm_after_the_stop_command() {
    let script = format!(
        "cut -d' ' -f1,5 /proc/$$/stat > ids
        trap 'echo term >> order; exit' TERM
        ({SIM}) & sleep 300 & wait $!"
    );
    let project = suite(&script, r#"stop_command = ["sh", "-c", "echo stop >> order; exit 3"]"#);
    project.run("run --out out").exits(3).says("the stop command exited with status 3");
    assert_eq!(project.read("order"), "stop\nterm\n");
    let ids = project.read("ids");
    let (pid, group) = ids.trim().split_once(' ').unwrap();
    assert_eq!(pid, group);
}

#[test]
fn a_recording_that_is_killed_leaves_a_folder_that_says_so() {
    let project = suite("echo > up; exec sleep 300", "");
    let gate = Running::spawn(&mut project.command("baseline record --out out"));
    wait_for_line(&project, "up");
    kill_process(gate.pid(), Signal::KILL).unwrap();
    gate.finish();
    project.run("check out").exits(4).says("did not finish");
    project.run("baseline update out").exits(2).says("did not finish");
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_to_the_gate_and_its_watchdog_together_leaves_no_server() {
    // Under `nohup` the gate would inherit an ignored signal, and rightly carry on. A handled one is reset.
    signal_hook::flag::register(signal_hook::consts::SIGHUP, std::sync::Arc::default()).unwrap();
    for signal in [Signal::HUP, Signal::KILL] {
        let script =
            format!("echo $$ > server.pid; echo $PPID > watchdog.pid; {SIM} {HANGS_UNDER_LOAD}");
        let project = suite(&script, "");
        let gate = Running::gate(&project);
        wait_for_line(&project, "requests.jsonl");
        // Stopped first, so that neither can act on the other's end.
        let both = [gate.pid(), pid(&project, "watchdog")];
        for signal in [Signal::STOP, signal, Signal::CONT] {
            for process in both {
                let _ = kill_process(process, signal);
            }
        }
        wait_until("the server is gone", || !is_running(pid(&project, "server")));
    }
}
