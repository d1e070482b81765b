//! Several suites in one run: one verdict, one comment, and a status for each.

mod paths;
mod samples;
mod shards;

use std::collections::BTreeMap;

use crate::support::github::{Github, REPO};
use crate::support::{Project, Ran, STEADY_CASE};

/// No time is gated, so it passes on any machine.
pub const QUICK_CASE: &str = "backend = 'openai-audio-speech'\nconcurrency = 1\nrequests = 2\nwarmup = 0\n\
    default_tolerance = 'off'";
const QUICK: &str = "extra_args = ['--speed', '50', '--output-scale', '0.1']";
const STEADY: &str = "extra_args = ['--output-scale', '0.1', '--slowdown', '1']";

fn suite(name: &str, keys: &str, case: &str) -> String {
    format!(
        "[suite.{name}]\nmodel = 'm'\nsimulated = true\n{keys}\n[[suite.{name}.case]]\nname = 'c'\n{case}\n"
    )
}

pub fn quick(name: &str, keys: &str) -> String {
    suite(name, &format!("{QUICK}\n{keys}"), QUICK_CASE)
}

/// With its baselines, and committed.
fn recorded(suites: &[String]) -> Project {
    let project = Project::new(&format!("format = 1\n{}", suites.concat()));
    project.run("baseline record --all-suites --runs 2").exits(0);
    project.commit("start");
    project
}

/// In the order of `verdict.json`, as "name verdict".
fn verdicts(project: &Project, out: &str) -> Vec<String> {
    let stored = project.json(&format!("{out}/verdict.json"));
    let text = |suite: &serde_json::Value, key: &str| suite[key].as_str().unwrap().to_owned();
    let suites = stored["suites"].as_array().unwrap().iter();
    suites.map(|suite| format!("{} {}", text(suite, "suite"), text(suite, "verdict"))).collect()
}

fn post(project: &Project, github: &Github, arguments: &str) -> Ran {
    Ran::of(github.serve(&mut project.command(&format!("{arguments} --repo {REPO} --pr 7"))))
}

/// The latest of each context, as "state: description".
fn statuses(github: &Github) -> BTreeMap<String, String> {
    let text = |status: &serde_json::Value, key: &str| status[key].as_str().unwrap().to_owned();
    let entry =
        |it| (text(it, "context"), format!("{}: {}", text(it, "state"), text(it, "description")));
    github.statuses().iter().map(entry).collect()
}

#[test]
fn a_slowdown_leads_the_one_comment_and_a_suite_that_cannot_start_stops_no_other() {
    let staged = quick("broken", "stage_config = 'stages.yaml'");
    let project = Project::new(&format!(
        "format = 1\n{}{staged}{}{}",
        quick("calm", ""),
        quick("dies", ""),
        suite("slow", STEADY, STEADY_CASE)
    ));
    project.write(
        "stages.yaml",
        std::fs::read(crate::support::repository().join("stage-configs/demo.yaml")).unwrap(),
    );
    project
        .run("baseline record --all-suites --runs 2")
        .exits(0)
        .says("baselines of 4 of 4 suites");
    project.edit("perf-gate.toml", "'--slowdown', '1'", "'--slowdown', '6'");
    project.edit(
        "perf-gate.toml",
        &quick("dies", ""),
        &quick("dies", "").replace("'50'", "'50', '--fault', 'die-after=0'"),
    );
    project.write("stages.yaml", "stages: [");
    project.commit("change");

    let github = Github::start();
    let ran = post(&project, &github, "--all-suites --out out --post").exits(4);
    assert!(ran.stderr.find("error: broken").unwrap() < ran.stderr.find("Server 1").unwrap());
    ran.says("Suite 3 of 3: slow, about ")
        .says("1 suite regressed, 2 could not be measured, 1 passed.");
    let expected = ["slow regressed", "broken error", "dies error", "calm pass"];
    assert_eq!(verdicts(&project, "out"), expected);

    post(&project, &github, "publish out --all-suites").exits(0).says("Updated the comment");
    let [comment] = &github.comments()[..] else { panic!("one comment") };
    assert!(comment.body.starts_with("<!-- perf-gate:all-suites/sim -->"));
    assert!(comment.body.split("\n#### ").nth(1).unwrap().starts_with("❌ `slow`"));
    assert!(comment.body.contains("invalid YAML"), "{}", comment.body);
    let states = Vec::from_iter(
        statuses(&github)
            .into_iter()
            .map(|(context, state)| format!("{context} {}", state.split(':').next().unwrap())),
    );
    let contexts = [
        "all-suites/sim error",
        "broken/sim error",
        "calm/sim success",
        "dies/sim error",
        "slow/sim failure",
    ];
    assert_eq!(states, contexts.map(|it| format!("perf-gate/{it}")));

    let junit = project.read("out/junit.xml");
    let junit = roxmltree::Document::parse(&junit).unwrap();
    let counts =
        ["tests", "failures", "errors"].map(|it| junit.root_element().attribute(it).unwrap());
    assert_eq!(counts, ["4", "1", "2"]);
    let page = project.read("out/report.html");
    assert_eq!(page.matches("class=\"cell suite\"").count(), 4);
    assert_eq!(project.run("report out --format html").exits(0).stdout.trim(), page.trim());

    project.run("report out --format csv").exits(0).says("slow,").says("calm,");
    project.run("check out --out out-again").exits(4);
    assert_eq!(verdicts(&project, "out-again"), expected);
    project.run("check out-again --out out-again").exits(4);
    project.run("check out/suites/calm --out out/.").exits(2).says("another --out");
    project.run("history out").exits(0).says("broken was never measured");
    project.run("baseline update out --suite calm").exits(0).says("broken was never measured");
    project.run("sign-off out --version 1.0.0").exits(1).says("broken");
    project.run("check out --out out").exits(4);
    project.run("check out --suite slow").exits(1);
    project.run("check out --suite broken").exits(4).says("invalid YAML");
    project.run("check out --suite slow --suite calm").exits(1).never_says("broken");
    post(&project, &github, "publish out --suite slow")
        .exits(2)
        .says("not a run of the suite `slow`");
}

#[test]
fn a_pass_claims_only_what_its_weakest_suite_rules_out() {
    let steady = |name| suite(name, STEADY, STEADY_CASE);
    let project = recorded(&[steady("a"), steady("b"), quick("untimed", "")]);
    project.run("--all-suites --out out").exits(0).says("3 suites passed. No cell is");
    let own = |name| {
        project.json(&format!("out/suites/{name}/verdict.json"))["ruled_out"].as_f64().unwrap()
    };
    assert_eq!(project.json("out/verdict.json")["ruled_out"], own("a").max(own("b")));
    project.run("history out --suite a").exits(0).never_says("passed over");
    project.run("baseline update out --suite b").exits(0).says("with 3 runs");
}

#[test]
fn separate_runs_are_judged_together_and_none_may_be_missing_or_of_another_commit() {
    let project = recorded(&[quick("a", ""), quick("b", ""), quick("c", "")]);
    project.run("--suite a --out out/a").exits(0);
    project.run("--suite b --out out/b").exits(0);
    project.run("check out").exits(2).says("--all-suites");
    project.run("check out --suite a --suite b").exits(0).says("2 suites passed");
    project.run("check out --all-suites --out out-all").exits(1).says("No folder holds a run");
    assert_eq!(verdicts(&project, "out-all"), ["c failed", "a pass", "b pass"]);
    project.commit("later");
    project.run("--suite c --out out/c").exits(0);
    project.run("check out --all-suites").exits(1).says("It is from the commit");
}

#[test]
fn a_folder_never_mixes_an_earlier_run_with_a_new_one() {
    let project = recorded(&[quick("a", ""), quick("b", ""), quick("c", "")]);
    project.run("--all-suites --out out").exits(0);
    project.write("out/suites/c/mine.txt", "kept");
    project.run("--suite a --suite typo --out out").exits(2).says("earlier result is kept");
    project.run("--suite a --suite typo --out out").exits(2);
    project.run("publish out").exits(2).says("no verdict.json");
    project.run("check out").exits(4);
    project.edit("perf-gate.toml", "'50'", "'fifty'");
    for flags in ["", "", "--resume"] {
        project.run(&format!("--all-suites --out out {flags}")).exits(4);
    }
    project.git("checkout perf-gate.toml");
    project.run("check out/.earlier-run").exits(0).says("3 suites passed");

    project.run("--suite a --suite b --out out").exits(0);
    project.run("check out").exits(0).says("2 suites passed");
    project.run("--suite c --out out").exits(0);
    project.run("check out").exits(0).says("No slowdown found in 1 cell");
    project.run("--suite b --suite c --out out").exits(0);
    assert_eq!(verdicts(&project, "out"), ["b pass", "c pass"]);
    assert!(
        !project.path("out/manifest.json").exists() && !project.path("out/.earlier-run").exists()
    );
    assert_eq!(project.read("out/suites/c/mine.txt"), "kept");
}

#[test]
fn a_recording_writes_the_baselines_that_it_can() {
    let failing = quick("a", "").replace("'50'", "'50', '--fault', 'http-500'");
    let project = Project::new(&format!("format = 1\n{failing}{}", quick("b", "")));
    let ran = project.run("baseline record --suite a --suite b --runs 1 --out out").exits(1);
    ran.says("no baseline was written for `a`").says("baselines of 1 of 2 suites");
    assert!(project.path("baselines/b/sim/0.1.0.toml").exists());
    assert!(!project.path("baselines/a/sim/0.1.0.toml").exists());
}

#[test]
fn one_budget_covers_all_suites_and_those_that_it_misses_do_not_pass() {
    let project = recorded(&[quick("a", ""), quick("b", "")]);
    project.edit("perf-gate.toml", "'50'", "'50', '--startup-delay', '1m'");
    project.run("--all-suites --budget 1s --out out").exits(3);
    assert_eq!(verdicts(&project, "out"), ["a inconclusive", "b inconclusive"]);
    assert!(!project.path("out/suites/b/logs/server-01.log").exists());
}

#[test]
fn the_comment_of_forty_large_red_suites_fits_and_names_them_all() {
    let project = recorded(&[quick("a", ""), quick("b", "")]);
    project.run("--all-suites --out out").exits(0);
    let mut stored = project.json("out/verdict.json");
    let mut red = stored["suites"][0].clone();
    red["verdict"] = "failed".into();
    red["cells"][0]["verdict"] = "failed".into();
    red["cells"][0]["reason"] = "<b>@all</b> ".repeat(70).into();
    red["cells"] = vec![red["cells"][0].clone(); 60].into();
    let named = |number| {
        red["suite"] = format!("qwen3-omni-async-chunk-{number:02}").into();
        red["notes"] = (0..9).map(|note| format!("{number} {note} {}", "x".repeat(900))).collect();
        red.clone()
    };
    stored["suites"] = (0..40).map(named).collect();
    project.write("out/verdict.json", stored.to_string());

    let github = Github::start();
    post(&project, &github, "publish out").exits(0).never_says("was cut");
    let body = &github.comments()[0].body;
    assert!(body.len() < 65_536 && !body.contains("<b>") && !body.contains("@all"));
    assert!((0..40).all(|number| body.contains(&format!("`qwen3-omni-async-chunk-{number:02}`"))));
    assert_eq!(github.statuses().len(), 41);
}
