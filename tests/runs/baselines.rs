//! A baseline judges only what it can, and takes in no regression unasked.

use super::*;

const BASELINE: &str = "baselines/s/sim/0.1.0.toml";

#[test]
fn a_run_is_not_compared_with_itself_unremarked() {
    let project = project();
    project.run("check out-old/1 --out again").exits(0).says("only its other runs were used");
    assert_eq!(project.json("again/verdict.json")["baseline"]["runs"], 9);
    store(&project, "slow", 20, &[200.0], |_| {});
    project.run("baseline update slow --version 0.2.0").exits(0);
    project.run("check slow --out again").exits(0).says("compared with itself");
    assert_eq!(project.json("again/verdict.json")["departures"], json!(["own-baseline"]));
}

#[test]
fn another_suites_baseline_is_not_used_unless_that_was_its_earlier_name() {
    let project = project();
    store(&project, "run", 20, &[100.0], |_| {});
    project.edit(BASELINE, "suite = \"s\"", "suite = \"t\"");
    project.run("check run").exits(0).says("taken for an earlier name");
    project.write("baselines/t/sim/0.1.0.toml", project.read(BASELINE));
    project.run("check run").exits(3).says("was recorded for the suite `t`, so it is not used");
}

#[test]
fn a_regression_enters_only_when_accepted() {
    let project = project();
    let before = project.read(BASELINE);
    // It ran without a baseline, so its own verdict says nothing.
    store(&project, "slow", 20, &[150.0], |_| {});
    project.run("baseline update slow").exits(0).says("slow is left out: it is a regression");
    assert_eq!(project.read(BASELINE), before);
    project.run("baseline update slow --replace").exits(0).says("with 1 run.");
}

#[test]
fn a_base_that_is_the_candidate_itself_excuses_nothing() {
    let project = Project::new(&steady_suite("--slowdown 1"));
    project.run("baseline record --runs 3").exits(0);
    project.edit("perf-gate.toml", "\"1\"", "\"4\"");
    project.commit("slow");
    project.commit("nothing more");
    for base in ["HEAD", "HEAD~1"] {
        project.run(&format!("--against {base}")).exits(1).says("the baseline alone judges it");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_folder_that_cannot_be_written_is_found_before_any_server() {
    let project = Project::new(
        &steady_suite("").replace("[suite.s]", "baselines = '/proc/baselines'\n[suite.s]"),
    );
    project
        .run("baseline record")
        .exits(2)
        .says("cannot write to /proc/baselines")
        .never_says("Server 1");
}

#[test]
fn a_revision_is_asked_only_for_the_baseline_in_use() {
    let project = project();
    project.write("baselines/s/sim/0.0.1.toml", "not a baseline");
    project.commit("baselines");
    store(&project, "out-run", 20, &[100.0], |_| {});
    project.run("check out-run --baseline-ref HEAD").exits(0).never_says("itself changes");
    project.write("baselines/s/sim/0.2.0.toml", project.read(BASELINE));
    project.run("check out-run --baseline-ref HEAD").exits(0).says("itself changes the baselines");
}
