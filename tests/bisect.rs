//! `bisect` in scratch repositories, on the simulator.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{BINARY, Project, Ran, wait_until};

/// Each commit's `serve.sh` is the code under test.
const CONFIG: &str = r#"
format = 1
[suite.s]
model = "m"
simulated = true
command = ["sh", "{checkout}/serve.sh", "{port}"]
identify_command = ["echo", "{checkout}"]
[[suite.s.case]]
name = "c"
backend = "openai-audio-speech"
concurrency = 1
requests = 8
warmup = 0
default_tolerance = "off"
tolerance = { median_audio_ttfp_ms = "100%" }
"#;

/// One letter a commit: `f` is fast, `s` slow, `x` does not start and `e` answers with errors.
fn repository(letters: &str) -> (Project, Vec<String>) {
    let project = Project::new(CONFIG);
    let commit = |(number, letter)| {
        project.write("serve.sh", script(letter));
        project.commit(&format!("Change {number}"))
    };
    let commits = letters.chars().enumerate().map(commit).collect();
    (project, commits)
}

fn script(letter: char) -> String {
    let flags = match letter {
        'f' => "",
        's' => "--slowdown 10",
        'e' => "--fault http-500",
        _ => return "echo ImportError; exit 1".to_owned(),
    };
    format!("exec '{BINARY}' sim --port $1 --model m --speed 10 --output-scale 0.1 {flags}\n")
}

fn bisect(project: &Project, good: &str, flags: &str) -> Ran {
    let ran = project.run(&format!("bisect --good {good} --out out {flags}"));
    assert_eq!(project.git("worktree list").lines().count(), 1);
    println!("{}", ran.output());
    ran
}

#[test]
fn an_interleaving_suite_measures_each_commit_beside_the_good_end() {
    let (project, commits) = repository("ffxfssss");
    project.edit(
        "perf-gate.toml",
        "simulated = true",
        "simulated = true\ncomparison = 'interleave'",
    );
    bisect(&project, &commits[0], "").exits(0).says("first bad commit is").says("Change 4 (Test)");
    let steps = project.json("out/bisect.json")["steps"].as_array().unwrap().clone();
    assert!(steps.chunks(2).all(|pair| pair[1]["paired"]["median_audio_ttfp_ms"].is_f64()));
}

#[test]
fn finds_the_planted_commit_among_16_past_broken_ones() {
    let (project, commits) = repository("ffffffffxffsessss");
    project.write("serve.sh", "work in progress");
    bisect(&project, &commits[0], "").exits(0).says("first bad commit is").says("Change 11 (Test)");

    let record = project.json("out/bisect.json");
    crate::formats::keeps_fields("bisect.json", &record);
    assert_eq!((&record["result"], &record["culprit"]), (&json!("found"), &json!(commits[11])));
    assert!(record["commits"][8]["skipped"].as_str().unwrap().contains("ImportError"));
    assert!(record["commits"][12]["skipped"].as_str().unwrap().contains("requests failed"));
    assert!(record["confirmation"]["rounds"].as_u64().unwrap() >= 2);
    assert_eq!(project.read("serve.sh"), "work in progress");
    assert_eq!(project.git("rev-parse HEAD"), commits[16]);
    assert!(!project.path(".git/BISECT_LOG").exists());
}

#[test]
fn one_slow_start_of_a_good_commit_does_not_convict_it() {
    let (project, commits) = repository("ff");
    let once = project.path("out-once");
    let unlucky = format!("mkdir '{}' && {}{}", once.display(), script('s'), script('f'));
    let later = [unlucky, script('f'), script('s')].map(|script| {
        project.write("serve.sh", script);
        project.commit("Later")
    });
    bisect(&project, &commits[0], "").exits(0);
    assert!(once.exists());
    assert_eq!(project.json("out/bisect.json")["culprit"], later[2]);
}

#[test]
fn a_skip_beside_the_culprit_leaves_a_range() {
    let (project, commits) = repository("fxs");
    bisect(&project, &commits[0], "").exits(3).says("It is one of");
    let record = project.json("out/bisect.json");
    assert_eq!((&record["suspects"], &record["culprit"]), (&json!(commits[1..]), &json!(null)));
}

#[test]
fn a_merge_is_one_commit_and_its_branch_is_the_next_search() {
    let (project, commits) = repository("f");
    project.git("switch --create topic");
    project.write("serve.sh", script('s'));
    let tip = project.commit("Slow down");
    project.git("switch main");
    project.git("merge --no-ff topic --message Merge");
    let next = format!("--good {} --bad {}", &commits[0][..10], &tip[..10]);
    bisect(&project, &commits[0], "--metric median_e2el_ms")
        .exits(0)
        .says("It is a merge")
        .says(&next);
    let record = project.json("out/bisect.json");
    assert_eq!(record["culprit"], project.git("rev-parse HEAD"));
    assert_eq!(record["ends"]["metric"]["name"], "median_e2el_ms");
    bisect(&project, &tip, "").exits(2).says("only first parents");
}

#[test]
fn ends_that_do_not_differ_are_not_searched() {
    let (project, commits) = repository("sfs");
    bisect(&project, &commits[0], "").exits(3).says("Nothing to search").never_says("Trying");
    assert_eq!(project.json("out/bisect.json")["result"], "no-difference");
}

#[test]
fn the_same_code_on_both_sides_is_an_error() {
    let (project, commits) = repository("fs");
    project.write(
        "perf-gate.toml",
        CONFIG.replace(r#""echo", "{checkout}""#, r#""echo", "installed""#),
    );
    bisect(&project, &commits[0], "")
        .exits(4)
        .says("would run the same code")
        .never_says("Server 1");
}

#[test]
fn an_end_that_does_not_start_is_an_error_and_a_spent_budget_is_not() {
    let (project, commits) = repository("fx");
    bisect(&project, &commits[0], "").exits(4).says("ImportError").says(&commits[1][..10]);
    bisect(&project, &commits[0], "--budget 1ms").exits(3).says("The budget ran out");
}

#[test]
fn an_interrupt_is_no_skip_and_leaves_no_worktree() {
    let (project, commits) = repository("f");
    let reached = project.path("out-reached");
    for script in [format!("touch '{}'; exec sleep 60", reached.display()), script('s')] {
        project.write("serve.sh", script);
        project.commit("Later");
    }
    let mut command = project.command(&format!("bisect --good {} --out out", commits[0]));
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the middle commit starts", || reached.exists());
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    Ran::from(child.wait_with_output().unwrap()).exits(143).never_says("Skipped");
    assert_eq!(project.git("worktree list").lines().count(), 1);
    assert_eq!(project.json("out/bisect.json")["result"], "error");
}

#[test]
fn mistakes_are_found_before_anything_starts() {
    let (project, commits) = repository("fs");
    let good = &commits[0];
    bisect(&project, "nowhere", "").exits(2).says("`nowhere` is not a commit");
    bisect(&project, "HEAD", "").exits(2).says("the same commit");
    bisect(&project, "HEAD", &format!("--bad {good}")).exits(2).says("not an ancestor");
    bisect(&project, good, "--metric median_audio_rft").exits(2).says("`median_audio_rtf`?");
    bisect(&project, good, "--metric median_tpot_ms").exits(2).says("none of the chosen cells");
    assert!(!project.path("out").exists());
}
