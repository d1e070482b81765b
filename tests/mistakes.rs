//! The slips of a first day with the gate, and the way on that each is shown.

use crate::support::{Project, steady_suite};

#[test]
fn a_suite_named_without_its_flag_gets_a_tip() {
    let project = Project::new(&steady_suite(""));
    for words in ["s", "plan s", "baseline show s"] {
        project.run(words).exits(2).says("write '--suite s'");
    }
    project.run("plan other").exits(2).never_says("--suite");
}

#[test]
fn a_command_written_as_one_string_is_shown_as_a_list() {
    let project = Project::new("format = 1\n[suite.s]\ncommand = 'serve --port {port}'\n");
    project.run("plan").exits(2).says("perf-gate.toml:3:11: this must be a list");
}

#[test]
fn runs_stay_out_of_git_and_are_pointed_to() {
    let project = Project::new(&steady_suite(""));
    project.git("init -q");
    let ran = project.run("").exits(3);
    assert_eq!(project.git("status --porcelain").trim(), "?? perf-gate.toml");

    let page = ran.stderr.lines().find_map(|line| line.strip_prefix("Charts in ")).unwrap();
    assert!(project.path(page).is_file());
    project.run(&format!("report {page}")).exits(2).says("is a rendered report");
    let folder = page.trim_end_matches("/report.html");
    project.run("report target/perf-gate").exits(2).says(&format!("such as {folder}"));

    project.run(&format!("sign-off {folder} --version 1.0")).exits(1);
    project.run("history target/perf-gate").exits(0).never_says("sign-off.json");
}

#[test]
fn adding_a_regression_to_its_baseline_is_not_taken_for_accepting_it() {
    let project = Project::new(&steady_suite(""));
    project.run("baseline record --runs 2").exits(0);
    project.write("perf-gate.toml", steady_suite("--slowdown 4"));
    project.run("--out out").exits(1);
    project.run("baseline update out").exits(0).says("to accept the slowdown, use --replace");
    project.run("baseline update out --replace").exits(0).never_says("to accept the slowdown");
    project.run("check out").exits(0);
}

#[test]
fn a_mistake_names_its_key_and_its_real_cause() {
    let suite = crate::support::steady_suite("");
    let project = Project::new(&suite.replace("model =", "seed = 'recurs'\nmodel ="));
    project
        .run("plan")
        .exits(2)
        .says("expected a whole number (the key is `seed`)")
        .never_says("nested");
    project.write("perf-gate.toml", format!("{suite}dataset_path = 'rows.jsonl'"));
    project.write("rows.jsonl", "[\n  {\"prompt\": \"Hello\"}\n]");
    project.run("plan").exits(2).says("rows.jsonl:1: this is a JSON array, not JSON Lines");
}
