//! `--resume`: what it keeps, what it refuses, and that a red stays red.

mod random;

use rustix::process::{Signal, kill_process};

use crate::server::fixture::Running;
use crate::several::QUICK_CASE;
use crate::support::{BINARY, Project, sim_suite, wait_until};

const RESUME: &str = "--resume --out out";

/// Its server takes further flags from the untracked file `out-flags`, and logs what it is sent.
fn project_of(case: &str, suite_keys: &str) -> Project {
    let keys = format!(
        "command = ['sh', '{{checkout}}/serve.sh', '{{port}}']\nidentify_command = ['echo', '{{checkout}}']\n{suite_keys}"
    );
    let project = Project::new(&sim_suite("", case).replace("extra_args = []", &keys));
    serve_with(&project, "");
    project.write("out-flags", "");
    project.commit("start");
    project
}

fn serve_with(project: &Project, flags: &str) {
    let sim =
        format!("'{BINARY}' sim --port $1 --output-scale 0.1 --request-log $HOME/out-sent.jsonl");
    project.write("serve.sh", format!("exec {sim} {flags} $(cat $HOME/out-flags)\n"));
}

fn sent(project: &Project) -> usize {
    std::fs::read_to_string(project.path("out-sent.jsonl")).map_or(0, |log| log.lines().count())
}

fn three_cells() -> Project {
    let project = project_of(&QUICK_CASE.replace("concurrency = 1", "concurrency = [1, 2, 3]"), "");
    project.run("baseline record --runs 1").exits(0);
    project.commit("baseline");
    project.write("out-sent.jsonl", "");
    project
}

/// Kills the gate while its server hangs, after this many requests.
fn break_off(project: &Project, arguments: &str, flags: &str, answered: usize) {
    let before = sent(project);
    project.write("out-flags", format!("{flags} --fault hang-after={answered}"));
    let gate = Running::spawn(&mut project.command(arguments));
    wait_until("the server hangs", || sent(project) > before + answered);
    kill_process(gate.pid(), Signal::KILL).unwrap();
    gate.finish();
    crate::faults::wait_until_nothing_is_left(project);
    project.write("out-flags", "");
}

fn measured(project: &Project) -> Vec<String> {
    let each = project.measurements("out").into_iter();
    each.map(|it| format!("{} on {}", it["cell"].as_str().unwrap(), it["start"])).collect()
}

#[test]
fn finished_cells_are_kept_and_a_finished_run_is_not_measured_again() {
    let project = three_cells();
    break_off(&project, RESUME, "", 4);
    project.run("check out").exits(4);
    let ran = project.run(RESUME).exits(0).says("Resuming, with 2 measurements");
    ran.says("[step 3 of 3]")
        .says("The run was resumed with 2 measurements, after this: the gate was killed.");
    assert_eq!(measured(&project), ["c/c1 on 1", "c/c2 on 1", "c/c3 on 2"]);

    let (before, verdict) = (sent(&project), project.read("out/verdict.json"));
    project.run(RESUME).exits(0).says("nothing is measured again");
    assert_eq!((sent(&project), project.read("out/verdict.json")), (before, verdict));

    project.run(RESUME).never_says("does not track");
    project.write("kernel.py", "");
    project
        .run(RESUME)
        .exits(0)
        .says("1 file changed that git does not track, such as `kernel.py`");
}

#[test]
fn a_red_stays_red_however_well_the_server_then_answers() {
    let project = three_cells();
    break_off(&project, RESUME, "--fault no-audio=2", 2);
    for _ in 0..2 {
        project.run(RESUME).exits(1).says("Verdict: failed");
        assert_eq!(measured(&project), ["c/c1 on 1", "c/c2 on 2", "c/c3 on 2"]);
    }
}

#[test]
fn a_server_that_always_breaks_down_is_not_nursed_through_its_cells() {
    let project = three_cells();
    project.write("out-flags", "--fault unhealthy-after=4");
    for _ in 0..2 {
        project.run(RESUME).exits(4).says("no longer healthy");
    }
    project.write("out-flags", "");
    project.run(RESUME).exits(0);
    assert_eq!(measured(&project), ["c/c1 on 3", "c/c2 on 3", "c/c3 on 3"]);
}

#[test]
fn the_failed_half_of_a_round_stays_and_a_sound_one_is_taken_again() {
    for (flags, status, kept) in [("--fault no-audio=2", 1, 1), ("", 0, 0)] {
        let project =
            project_of(&QUICK_CASE.replace("concurrency = 1", "concurrency = [1, 2]"), "");
        project.edit("perf-gate.toml", "'off'", "'off'\ntolerance.median_e2el_ms = '1000%'");
        project.commit("base");
        project.write("code", "2");
        project.commit("change");
        let gate = format!("--against HEAD~1 {RESUME}");
        break_off(&project, &gate, flags, 2);
        project.run(&format!("--against HEAD~2 {RESUME}")).exits(2).says("another `--against`");
        project.run(&gate).exits(status).says(&format!("Resuming, with {kept} measurement"));
    }
}

#[test]
fn failures_that_were_excused_still_count() {
    let case = "backend = 'openai-audio-speech'\nconcurrency = [1, 2, 3]\nrequests = 20\nwarmup = 0\n\
        default_tolerance = 'off'\nmax_failure_rate = '20%'";
    let project = project_of(case, "");
    // Half of 20 could be chance at that rate, and half of 40 could not.
    let flags = "--speed 50 --fault http-500=2";
    break_off(&project, RESUME, flags, 20);
    project.write("out-flags", flags);
    project.run(RESUME).exits(1).says("20 of 40 requests failed");
    let failed =
        Vec::from_iter(project.measurements("out").iter().map(|it| it["failures"].is_array()));
    assert_eq!(failed, [false, true, true]);
}

#[test]
fn another_commit_plan_or_baseline_is_refused_and_nothing_is_lost() {
    let project = three_cells();
    break_off(&project, RESUME, "", 4);
    let manifest = project.read("out/manifest.json");
    let refuses = |arguments: &str, why: &str| {
        project.run(&format!("{arguments} {RESUME}")).exits(2).says(why).never_says("Server 1");
        assert_eq!(project.read("out/manifest.json"), manifest);
        assert!(!project.path("out/verdict.json").exists(), "nothing is left to post");
    };
    refuses("--case c/c3", "it has other cells");
    refuses("--shard 1/2", "another shard");
    refuses("baseline record", "another command made it");
    refuses("--all-suites", "a run of one suite");
    refuses("--baseline 9", "another baseline");
    refuses("--typo", "--typo");
    project.edit("serve.sh", "exec", "exec ");
    refuses("", "uncommitted changes");
    project.commit("later");
    refuses("", "it is of the commit");
    project.git("reset --hard HEAD~1");
    project.run("--resume").exits(2).says("--out");
    project.run(RESUME).exits(0);

    project.edit("out/manifest.json", "\"hardware\": \"sim\"", "\"hardware\": \"h100-x1\"");
    project.run(RESUME).exits(2).says("its hardware is `h100-x1`");
}

#[test]
fn a_recording_ends_with_as_many_passes_of_each_cell() {
    let project = three_cells();
    let record = format!("baseline record --runs 2 {RESUME}");
    break_off(&project, &record, "", 2);
    for _ in 0..2 {
        project.run(&record).exits(0);
        assert_eq!(measured(&project).len(), 6);
        let baseline: toml::Table = project.read("baselines/s/sim/0.1.0.toml").parse().unwrap();
        let cells = baseline["cell"].as_table().unwrap().values();
        assert!(cells.map(|cell| cell["runs"].as_array().unwrap().len()).eq([2, 2, 2]));
    }
}

#[test]
fn a_red_that_a_typo_moved_aside_is_not_started_afresh() {
    let project = three_cells();
    for suites in ["", "--all-suites"] {
        project.write("out-flags", "--fault http-500");
        project.run(&format!("{suites} --out out")).exits(1);
        project.write("out-flags", "");
        project.run(&format!("{suites} --resum --out out")).exits(2);
        project.run(&format!("{suites} {RESUME}")).exits(2).says("moved it to out/.earlier-run");
        project.run(&format!("{suites} {RESUME}/.earlier-run")).exits(1);
    }
}

#[test]
fn one_of_several_suites_that_cannot_be_resumed_refuses_the_run() {
    let project = three_cells();
    project.run(&format!("--all-suites {RESUME}")).exits(0);
    project.run("baseline record --runs 1").exits(0);
    project.run(&format!("--all-suites {RESUME}")).exits(2).says("another baseline");
    assert!(!project.path("out/verdict.json").exists());
    project.run("check out").exits(0);
}
