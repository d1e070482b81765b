//! What `plan` says that a run will cost, and what a run says is left.

use crate::several::QUICK_CASE;
use crate::support::{Project, sim_suite};

/// The row of the table of durations that starts with `name`, with one space between its words.
#[track_caller]
fn row(project: &Project, arguments: &str, name: &str) -> String {
    let plan = project.run(arguments).exits(0).stdout;
    let mut lines = plan.lines().skip_while(|line| !line.starts_with("Duration"));
    let line = lines.find(|line| line.trim().starts_with(name)).expect(&plan);
    Vec::from_iter(line.split_whitespace()).join(" ")
}

#[test]
fn plan_estimates_each_tier_from_the_baseline() {
    let case = "backend = 'openai-audio-speech'\nconcurrency = 2\nrequests = 10\nwarmup = 4";
    let more = format!(
        "{case}\n[[suite.s.case]]\nname = 'long'\ntiers = ['nightly', 'release']\n{case}\n\
         [[suite.s.case]]\nname = 'new'\ntiers = ['release']\n{case}"
    );
    let project = Project::new(&sim_suite("", &more));
    project.run("plan").exits(0).says("no estimate, since there is no baseline");

    let mut baseline = "format = 1\nsuite = 's'\nhardware = 'sim'\nversion = '1.0.0'\n\
        simulated = true\nreason = ''\n[[run]]\nid = 'a'\ndate = '2026-01-01T00:00:00Z'\njob = 'j'\n"
        .to_owned();
    for (cell, requests, duration) in [("c/c2", 10, 50), ("long/c2", 5, 300)] {
        baseline += &format!(
            "[cell.'{cell}']\nruns = ['a']\nworkload = {{ requests = '{requests}' }}\n\
             values = {{ duration = [{duration}], median_e2el_ms = [5000], startup_s = [120] }}\n"
        );
    }
    project.write("baselines/s/sim/1.0.0.toml", baseline);
    // Start-up 120 s; `c` 50 s and two waves of 5 s; `long`, now twice as long, 600 s and 10 s.
    let tier = |name| row(&project, "plan", name);
    assert_eq!(tier("pr"), "pr sim 1.0.0 1 about 3m about 18m 3.0 18.0");
    assert_eq!(tier("nightly"), "nightly sim 1.0.0 2 about 13m about 1h 19m 13.2 79.0");
    assert_eq!(tier("release"), "release sim 1.0.0 3 over 13m over 1h 19m 13.2 79.0");
    project.run("plan").exits(0).says("release: the baseline lacks 1 cell");
    project.run("plan --tier nightly").exits(0).says("about 13m").never_says("about 3m");
    project.run("plan --hardware other").exits(0).says("no estimate");
}

/// Two GPUs, 30 s before the first server, 60 s for each, and 90 s for the cell.
fn timed(case_keys: &str, speeds: [u32; 3]) -> Project {
    let case = format!("{QUICK_CASE}\ntolerance.median_e2el_ms = '5%'\n{case_keys}");
    let project = Project::new(&sim_suite("", &case.replace("requests = 2", "requests = 100")));
    let pass = |id| {
        format!(
            "[[run]]\nid = '{id}'\ndate = '2026-01-0{id}T00:00:00Z'\njob = '{id}'\nsetup_s = 30.0\noverhead_s = 60.0\n"
        )
    };
    let baseline = format!(
        "format = 1\nsuite = 's'\nhardware = 'h100-x2'\nversion = '1.0.0'\nsimulated = false\nreason = ''\n{}\
         [cell.'c/c1']\nruns = ['1', '2', '3']\nworkload = {{ requests = '100' }}\n\
         values = {{ duration = [5, 5, 5], cell_time_s = [89, 90, 200], median_e2el_ms = {speeds:?} }}\n",
        [1, 2, 3].map(pass).concat()
    );
    project.write("baselines/s/h100-x2/1.0.0.toml", baseline);
    project.commit("start");
    project
}

#[test]
fn the_estimate_counts_every_gpu_and_the_repeats_that_the_decision_would_ask_for() {
    let steady = timed("", [1000, 1001, 1002]);
    assert_eq!(row(&steady, "plan", "pr"), "pr h100-x2 1.0.0 1 about 3m about 16m 6.0 31.0");
    let with_base = row(&steady, "plan --against HEAD", "pr");
    assert_eq!(with_base, "pr h100-x2 1.0.0 1 about 5m 30s about 1h 11m 11.0 141.0");
    steady.edit("perf-gate.toml", "model = 'm'", "model = 'm'\ncomparison = 'interleave'");
    assert!(row(&steady, "plan --against HEAD", "pr").contains(" about 5m 30s about 2h 21m "));
    steady.edit("perf-gate.toml", "'5%'", "'2%'");
    assert!(!row(&steady, "plan --against HEAD", "pr").contains(" 5m 30s "), "more pairs are due");
    let on_cores = timed("", [1000, 1001, 1002]);
    let moved = on_cores.read("baselines/s/h100-x2/1.0.0.toml").replace("h100", "cpu-epyc");
    on_cores.write("baselines/s/cpu-epyc-x2/1.0.0.toml", moved);
    assert!(row(&on_cores, "plan --hardware cpu-epyc-x2", "pr").ends_with(" 3.0 15.5"));
    let demanding = timed("must_detect = '6%'", [900, 1000, 1100]);
    assert_eq!(row(&demanding, "plan", "pr"), "pr h100-x2 1.0.0 1 about 16m about 16m 31.0 31.0");
}

#[test]
fn a_log_shows_the_step_the_total_and_the_time_left() {
    let case = QUICK_CASE.replace("concurrency = 1", "concurrency = [1, 2]");
    let project = Project::new(&sim_suite("--speed 50 --startup-delay 300ms", &case));
    let ran =
        project.run("baseline record --runs 2").exits(0).says("Due: 4 steps, time left unknown");
    ran.says("[step 1 of 4, time left unknown]").says("[step 2 of 4, about ").says("[step 4 of 4]");
    let baseline: toml::Table = project.read("baselines/s/sim/0.1.0.toml").parse().unwrap();
    assert!(baseline["run"][0]["overhead_s"].as_float().unwrap() >= 0.3);
    let first = |name| baseline["cell"]["c/c1"]["values"][name][0].as_float().unwrap();
    assert!(first("cell_time_s") >= first("duration"));
    project.run("").exits(0).says("Due: 2 steps, about ").says("[step 1 of 2, about ");
}
