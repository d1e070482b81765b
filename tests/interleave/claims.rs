//! What a pass says was ruled out, and `must_detect`, with either `comparison`.

use super::*;
use crate::sign_off;
use crate::support::steady_suite;

fn restart(project: &Project) {
    project.edit("perf-gate.toml", "'interleave'", "'restart'");
}

#[test]
fn a_pass_says_what_it_ruled_out() {
    let project = builds(STEADY_CASE, "", "");
    let ran = project.run(GATE).exits(0);
    let ruled_out = project.json("out/verdict.json")["ruled_out"].as_f64().unwrap();
    assert!(ruled_out > 0.0 && ruled_out <= 1.0, "{ruled_out}");
    let percent = (100.0 * ruled_out).ceil();
    ran.says(&format!("No cell is {percent}% or more slower than"));
    assert!(project.read("out/report.md").contains(&format!("No cell is {percent}% or more")));
}

#[test]
fn a_pass_that_rules_out_far_less_than_the_tolerance_says_so() {
    let project = Project::new(&steady_suite("").replace("'60%'", "'1%'"));
    project.run("baseline record --runs 1").exits(0);
    project.edit("perf-gate.toml", "\"0.1\"", "\"0.1\", \"--speed\", \"1.02\"");
    // One start of the baseline is assumed to vary by several percent.
    let ran = project.run("").exits(0).says("far above the tolerance of 1%");
    ran.says("To rule out less");
}

#[test]
fn what_must_be_detected_and_cannot_be_is_inconclusive() {
    for in_turn in [false, true] {
        let case = format!(
            "{}\nmust_detect = '0.1%'",
            STEADY_CASE.replace("requests = 3", "requests = 1")
        );
        let project = builds(&case, "--speed 2", "--speed 2");
        if in_turn {
            restart(&project);
        }
        project.run(GATE).exits(3).says("must_detect");
        assert!(project.measurements("out").len() >= 20);
        assert!(project.json("out/verdict.json")["ruled_out"].is_null());
    }
}

#[test]
fn a_branch_that_is_slower_than_main_is_caught_though_it_beats_the_baseline() {
    for in_turn in [false, true] {
        let project = builds(STEADY_CASE, "--speed 4", "");
        if in_turn {
            restart(&project);
        }
        project.run("baseline record --runs 3").exits(0);
        project.run(GATE).exits(1).says("worse than the base build").says("a waiver");
        let waiver = sign_off::waiver("900%", "2999-01-01");
        sign_off::append(&project, &waiver);
        project.run(GATE).exits(0);
    }
}

#[test]
fn an_obvious_slowdown_against_the_baseline_takes_two_starts() {
    let project = Project::new(&steady_suite(""));
    project.run("baseline record --runs 3").exits(0);
    project.write("perf-gate.toml", steady_suite("--slowdown 8"));
    project.run("--out out").exits(1);
    assert_eq!(project.measurements("out").len(), 2);
}

#[test]
fn a_budget_that_ends_before_the_base_is_measured_is_no_pass() {
    let project = builds(STEADY_CASE, "--startup-delay 5m", "");
    restart(&project);
    project.run("baseline record --runs 3").exits(0);
    project.run(&format!("{GATE} --budget 4s")).exits(3).says("inconclusive");
}

#[test]
fn rows_that_a_server_has_seen_are_not_sent_to_it_again() {
    let case = format!("{STEADY_CASE}\nmust_detect = '0.1%'\ndataset_path = 'rows.jsonl'");
    let project = builds(&case, "--speed 8", "--speed 8");
    let row = |word| format!("{{\"prompt\": \"Say {word}.\"}}\n");
    project.write("rows.jsonl", ["one", "two", "three", "four"].map(row).concat());
    project.run(GATE).exits(3);
    assert!(pairs(&project).iter().all(|pair| pair["blocks"] == 3));
}
