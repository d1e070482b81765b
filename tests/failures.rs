//! Requests that fail now and then: measured again and reported, unless they are too many.

use crate::support::{Project, Sim, sim_suite};

/// Ten requests of a few frames, of which a runaway makes 192.
const CASE: &str = "backend = 'openai-audio-speech'\nconcurrency = 1\nrequests = 10\nwarmup = 0\n\
                    default_tolerance = 'off'\n";
const FAST: &str = "--speed 10 --output-scale 0.1";

/// The server has the fault on the starts that `unlucky` lists, from 1.
fn with_fault(fault: &str, unlucky: &str, keys: &str) -> Project {
    let script = format!(
        "echo >> starts; case $(wc -l < starts | tr -d \" \") in {unlucky}) set -- --fault {fault};; esac; \
         exec {{perf_gate}} sim --port {{port}} {FAST} \"$@\""
    );
    let command = format!("command = ['sh', '-c', '{script}']");
    Project::new(&sim_suite("", &format!("{CASE}{keys}")).replace("extra_args = []", &command))
}

fn starts(project: &Project) -> usize {
    project.read("starts").lines().count()
}

#[test]
fn one_runaway_is_measured_again_and_reported_when_recording_and_when_gating() {
    let project = with_fault("runaway=7", "2|4", "");
    let told = "1 of 10 requests of `c/c1` talked on, and then failed";
    project.run("baseline record --runs 2").exits(0).says(told).says("with 2 runs");
    assert_eq!(starts(&project), 3);

    let ran = project.run("--out out").exits(0).says(told);
    ran.says("the server logged RuntimeError: Simulated fault: the speech reached its token limit");
    assert!(project.read("out/report.md").contains("is measured again"));
    let [measurement] = &project.measurements("out")[..] else { panic!("not one measurement") };
    assert_eq!((&measurement["start"], &measurement["completed"]), (&2.into(), &10.into()));
    assert_eq!(project.requests("out").iter().filter(|r| r["outcome"] == "failed").count(), 1);
}

#[test]
fn frequent_runaways_fail_at_once_and_recurring_ones_in_the_end() {
    for (fault, servers) in [("runaway=3", 1), ("runaway=7", 5)] {
        let project = with_fault(fault, "*", "");
        project.run("").exits(1).says("clearly more than the 1% that max_failure_rate allows");
        assert_eq!(starts(&project), servers, "{fault}");
    }
}

#[test]
fn no_other_failure_is_allowed_unless_the_case_sets_a_rate() {
    for fault in ["cut-stream=7", "http-500=7", "silent-audio=7"] {
        let project = with_fault(fault, "1", "");
        project.run("").exits(1).says("1 request failed");
        assert_eq!(starts(&project), 1, "{fault}");
        let project = with_fault(fault, "1", "max_failure_rate = '2%'");
        project.run("").exits(3).says("1 of 10 requests of `c/c1` failed");
    }
    with_fault("runaway=7", "1", "max_failure_rate = '0%'").run("").exits(1);
    with_fault("die-after=6", "1", "max_failure_rate = '50%'").run("").exits(4).says("died");
    for wrong in ["0.01", "'100%'", "'1,5%'", "'some'"] {
        let project = with_fault("runaway", "1", &format!("max_failure_rate = {wrong}"));
        project.run("plan").exits(2).says("perf-gate.toml:");
    }
}

#[test]
fn a_cell_too_large_to_be_clean_rests_on_the_requests_that_succeeded() {
    let project = with_fault("http-500=2", "*", "max_failure_rate = '40%'");
    project.run("--out out").exits(3).says("the figures rest on the others");
    assert_eq!((starts(&project), &project.measurements("out")[0]["completed"]), (1, &5.into()));
}

#[test]
fn a_sustained_run_goes_on_past_a_runaway() {
    let case = CASE.replace("requests = 10", "kind = 'sustained'\nduration = '3s'")
        + "objective = { latency_drift = '< 100', first_output_drift = '< 100' }";
    // The second measured request is the 60th, and too few follow for the rate to be exceeded.
    let case = case.replace("warmup = 0", "warmup = 58");
    let project =
        Project::new(&sim_suite("--speed 4 --output-scale 0.1 --fault runaway=60", &case));
    project.run("--out out").exits(3).says("talked on").says("the figures rest on the others");
    assert!(project.value("out", "latency_drift") > 0.0);
}

#[test]
fn a_change_cannot_raise_the_rate_that_it_is_judged_by() {
    let project = with_fault("http-500=7", "1", "");
    project.commit("base");
    project.edit("perf-gate.toml", "warmup = 0", "warmup = 0\nmax_failure_rate = '50%'");
    project.run("--baseline-ref main").exits(1).says("changes the `max_failure_rate` of `c`");
}

#[test]
fn a_dropped_raw_stream_whose_log_is_out_of_sight_points_to_the_event_stream() {
    let sim = Sim::start(&format!("{FAST} --model m --fault error-event"));
    let project = Project::new(&sim_suite("", CASE));
    let run = format!("--url {}", sim.url());
    project.run(&run).exits(1).says("the event stream would");
    project.edit("perf-gate.toml", "warmup = 0", "warmup = 0\nextra_body.stream_format = 'sse'");
    project.run(&run).exits(1).says("error event: Simulated fault");
}
