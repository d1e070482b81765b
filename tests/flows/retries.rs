//! A job that is lost or stopped halfway, and its next attempt.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::*;
use crate::support::{all_under, shipped};

/// The suites `s` and `t`, and a folder with the file `hold`. While that is there, the server of `t`
/// writes `held` and does not start.
fn held_before_the_second_suite() -> (World, Project) {
    let signs = Project::empty();
    signs.write("hold", "");
    let script = format!(
        "cd '{}'; while [ -e hold ]; do touch held; sleep 0.1; done; exec \"$0\" sim --model m --output-scale 0.1 --port $1",
        signs.path("").display()
    );
    let command = json!(["sh", "-c", script, BINARY, "{port}"]);
    let second = format!(
        "[suite.t]\nmodel = 'm'\nsimulated = true\ncommand = {command}\n[[suite.t.case]]\nname = 'c'\n{STEADY_CASE}\n"
    );
    let mut world = World::of(Project::new(&(steady_suite("") + &second)));
    world.suites = "--suite s --suite t";
    (world, signs)
}

#[track_caller]
fn measurements(project: &Project, run: &str, suite: &str) -> Vec<Value> {
    let found = project.measurements(&format!("{run}/suites/{suite}"));
    assert!(!found.is_empty(), "{suite} was not measured");
    found
}

#[test]
fn buildkite_goes_on_from_what_a_lost_or_stopped_agent_saved() {
    const RUN: &str = "perf-gate-out/shards/0";
    for (signal, seconds_between_saves) in [(Signal::KILL, "1"), (Signal::TERM, "600")] {
        let (world, signs) = held_before_the_second_suite();
        world.step("nightly", "Get").play().exits(0);
        let mut first = world.step("nightly", "Measure");
        first.command.env("PERF_GATE_SAVE_SECONDS", seconds_between_saves).process_group(0);
        let mut job = first.command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the second suite is due", || signs.path("held").exists());
        if signal == Signal::KILL {
            // The next save may have begun before this moment.
            let saves = world.saves();
            wait_until("the folder is saved", || world.saves() > saves + 2);
        }
        kill_process_group(Pid::from_child(&job), signal).unwrap();
        assert_eq!(job.wait().unwrap().code(), (signal == Signal::TERM).then_some(143));
        wait_until("nothing is left", || first.machine.processes() == 0);
        let kept = measurements(&first.machine.0, &format!("checkout/{RUN}"), "s");

        // An attempt that fails before it begins has no verdict to upload, and loses nothing.
        let mut second = world.step("nightly", "Measure");
        second.command.env("PERF_GATE_SUITES", "--nonsense");
        second.play().exits(2);
        assert!(world.artifacts.path(&format!("{RUN}/suites.json")).exists());
        assert!(!world.artifacts.path(&format!("{RUN}/verdict.json")).exists());

        fs::remove_file(signs.path("hold")).unwrap();
        world.step("nightly", "Measure").play().exits(3);
        assert_eq!(measurements(&world.artifacts, RUN, "s"), kept);
        measurements(&world.artifacts, RUN, "t");
    }
}

#[test]
fn a_save_that_is_gone_costs_only_its_measurements() {
    let world = World::of(Project::new(&steady_suite("")));
    world.step("nightly", "Get").play().exits(0);
    world.artifacts.write("data-perf-gate-saved:perf-gate-out-shards-0", "expired.tar.gz");
    world.step("nightly", "Measure").play().exits(3).says("starting afresh");
}

#[test]
fn buildkite_retries_a_lost_job_but_no_cancel_and_no_verdict() {
    for name in ["pr", "nightly", "release"] {
        let pipeline = shipped(&format!(".buildkite/perf-gate-{name}.yml"));
        let [rules] = all_under("automatic", &pipeline)[..] else { panic!("{name}") };
        let allows = |rule: &Value, value: Value| {
            rule.is_null()
                || *rule == value
                || rule.as_array().is_some_and(|it| it.contains(&value))
        };
        let is_retried = |(status, reason): (i32, &str)| {
            rules.as_array().unwrap().iter().any(|rule| {
                allows(&rule["exit_status"], status.into())
                    && allows(&rule["signal_reason"], reason.into())
            })
        };
        let lost =
            [(4, "none"), (-1, "none"), (143, "none"), (143, "agent_stop"), (-1, "agent_stop")];
        let over = [(143, "cancel"), (-1, "cancel"), (1, "none"), (2, "none"), (3, "none")];
        assert_eq!([lost, over].map(|it| it.map(is_retried)), [[true; 5], [false; 5]], "{name}");
    }
}

#[test]
fn a_re_run_on_actions_goes_on_from_the_earlier_attempts_artifact() {
    const RUN: &str = "perf-gate-run-on-gpu";
    let (world, signs) = held_before_the_second_suite();
    let attempt = |number| {
        let job = world.job("baseline", "record", "workflow_dispatch", json!({}));
        job.with("inputs.version", "1.0.0")
            .with("inputs.reason", "")
            .with("github.run_attempt", number)
    };
    let mut first = attempt("1");
    let mut step =
        first.step("Record").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the second suite is due", || signs.path("held").exists());
    kill_process(Pid::from_child(&step), Signal::INT).unwrap();
    assert_eq!(step.wait().unwrap().code(), Some(130));
    copy(&first.machine.0.path("temp/run"), world.artifacts.path(RUN));
    let kept = measurements(&world.artifacts, RUN, "s");

    world.artifacts.write(&format!("{RUN}/verdict.json"), "{}");
    let mut second = attempt("2");
    second.step("Record");
    assert!(second.machine.0.path("temp/run/suites.json").exists());
    assert!(!second.machine.0.path("temp/run/verdict.json").exists());

    fs::remove_file(signs.path("hold")).unwrap();
    attempt("3").passes();
    assert_eq!(measurements(&world.artifacts, RUN, "s"), kept);
    measurements(&world.artifacts, RUN, "t");
}
