//! Which files make one run.

use serde_json::{Value, json};

use super::{BASELINE, speech, with, with_baseline};
use crate::support::Project;

fn narrow(day: u32) -> Value {
    with(speech(day, 1.0), json!({"max_concurrency": 1}))
}

/// Three nights of two cells.
fn nights() -> Project {
    let project = Project::empty();
    for day in 1..=3 {
        project.write(&format!("all/{day}/a.json"), speech(day, 1.0).to_string());
        project.write(&format!("all/{day}/b.json"), narrow(day).to_string());
    }
    project
}

#[test]
fn however_nights_are_given_they_are_the_same_runs() {
    let project = nights();
    let lines = (1..=3).flat_map(|day| [speech(day, 1.0), narrow(day)]).map(|r| r.to_string());
    project.write("appended.json", lines.collect::<Vec<_>>().join("\n"));
    let loose = "all/3/b.json all/1/a.json all/2/a.json all/3/a.json all/1/b.json all/2/b.json";
    let mut written = Vec::new();
    for paths in ["all", "all/1 all/2 all/3 all/1", loose, "appended.json", "."] {
        project.run(&format!("baseline update {paths} --hardware h100")).says("with 3 runs");
        written.push(project.read(BASELINE));
    }
    assert!(written.iter().all(|text| *text == written[0]));
}

#[test]
fn paths_with_different_cells_are_one_run_and_a_missing_cell_is_no_pass() {
    let project = nights();
    project.run("baseline update all --hardware h100").exits(0);
    project.run("check all/1/a.json all/2/b.json --hardware h100").exits(0);
    project.run("check all/1/a.json --hardware h100").exits(3).says("inconclusive").says("lack");
    project
        .write("new.json", with(narrow(4), json!({"num_prompts": 8, "completed": 8})).to_string());
    project.run("check all/1 new.json --hardware h100").exits(3).says("no-baseline");
    project.run("check all --hardware h100").exits(2).says("separate runs");
}

#[test]
fn a_cell_is_expected_only_from_the_night_that_it_joined() {
    let project = nights();
    std::fs::remove_file(project.path("all/1/b.json")).unwrap();
    project.run("baseline update all --hardware h100").exits(0);
    project.run("check all/1 --hardware h100").exits(0).says("joined the baseline after");
    project.run("check all/2/a.json --hardware h100").exits(3);
    project.run("baseline update all/2 all/3 --suite late --hardware h100").exits(0);
    project.run("check all/1 --suite late --hardware h100").exits(3);
}

#[test]
fn each_result_of_a_repeated_cell_is_judged() {
    let project = with_baseline(|day| speech(day, 1.0));
    for (first, second, status) in [(1.0, 1.0, 0), (1.5, 1.0, 1), (1.0, 1.5, 1)] {
        project.write("twice.jsonl", format!("{}\n{}\n", speech(11, first), speech(12, second)));
        project.run("check twice.jsonl --hardware h100").exits(status).says("c4-n40#2");
    }
}

#[test]
fn the_test_and_dataset_in_a_name_tell_cells_apart() {
    let project = Project::empty();
    for name in ["test_a_random", "test_a_seed-tts", "test_b_c_random"] {
        let path = format!("night/result_{name}_4_40_20260401-190000.json");
        project.write(&path, speech(1, 1.0).to_string());
    }
    let ran = project.run("baseline update night --hardware h100").says("with 1 run");
    ran.says("a/random/c4-n40").says("a/seed-tts/c4-n40").says("b_c/random/c4-n40");
}

#[test]
fn what_is_not_a_result_is_bad_input() {
    let project = nights();
    project.write("other/package.json", r#"{"name": "x"}"#);
    project.write("cut.json", &speech(1, 1.0).to_string()[..50]);
    project.write("empty.json", "");
    project.write("list.json", "[]");
    std::fs::create_dir(project.path("none")).unwrap();
    for path in ["other", "other/package.json", "cut.json", "empty.json", "list.json", "none", "no"]
    {
        project.run(&format!("check {path}")).exits(2).says(path);
        project.run(&format!("baseline update all {path}")).exits(2).says(path);
    }
    project.write("all/1/meta.json", "{}");
    project.run("check all/1").exits(3).says("meta.json");
    project.run("check all/1 --out all/1").exits(2).says("another --out");
}

#[test]
fn an_earlier_check_inside_a_folder_does_not_stand_in_for_its_results() {
    let project = with_baseline(|day| speech(day, 1.0));
    let slow = speech(12, 1.5).to_string();
    for (result, status) in [(&*speech(11, 1.0).to_string(), 0), (&slow, 1), (&slow[..50], 2)] {
        project.write("night/result.json", result);
        project.run("check night --hardware h100 --out night/gate").exits(status);
    }
}

#[test]
fn result_files_beside_a_run_folder_are_not_passed_over() {
    let project = Project::new(&crate::support::steady_suite(""));
    project.run("--out night/run").exits(3);
    project.write("night/result.json", speech(11, 1.0).to_string());
    project.run("check night").exits(2).says("one kind at a time");
}
