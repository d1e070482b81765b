//! Every input is judged exactly once, or named.

use std::fs;
use std::os::unix::fs::symlink;

use super::*;

#[test]
fn a_linked_run_is_judged_and_a_second_way_to_one_is_named() {
    let project = project();
    store(&project, "runs/1", 20, &[100.0], shard(1));
    store(&project, "elsewhere", 21, &[150.0; 4], shard(2));
    symlink("../elsewhere", project.path("runs/2")).unwrap();
    symlink("1", project.path("runs/latest")).unwrap();
    symlink(".", project.path("runs/loop")).unwrap();
    project
        .run("check runs")
        .exits(1)
        .says("1 of 2 cells got slower")
        .says("`runs/latest` leads to a folder");
}

#[test]
fn what_is_damaged_never_leaves_a_green() {
    let project = project();
    store(&project, "runs/good", 20, &[100.0], |_| {});
    project.run("check runs").exits(0);
    let refused = |why: &str| {
        for command in ["check runs", "sign-off runs --version 1.0.0", "baseline update runs"] {
            project.run(command).exits(2).says(why);
        }
        project.run("history runs").exits(0).says(why);
    };
    symlink("gone", project.path("runs/bad")).unwrap();
    refused("cannot read runs/bad");
    fs::remove_file(project.path("runs/bad")).unwrap();
    project.write("runs/bad/verdict.json", project.read("out/verdict.json"));
    refused("runs/bad has a verdict.json but no manifest.json");
    project.write("runs/bad/manifest.json", "{");
    refused("runs/bad/manifest.json is damaged");
}

#[test]
fn an_old_merge_never_stands_in_for_the_shards_inside_it() {
    let project = project();
    (1..=2).for_each(|index| store(&project, &format!("runs/{index}"), 20, &[100.0], shard(index)));
    project.run("check runs/1 runs/2 --out runs").exits(0);
    project.run("check runs").exits(0);
    (1..=2)
        .for_each(|index| store(&project, &format!("runs/{index}"), 21, &[150.0; 4], shard(index)));
    project.run("check runs").exits(1).says("has its shards, or a newer run, inside it");
}

#[test]
fn whole_runs_are_not_merged_and_a_copy_counts_once() {
    let project = project();
    store(&project, "runs/monday", 20, &[100.0], |_| {});
    store(&project, "runs/tuesday", 21, &[100.0], |run| run["commit"] = json!("b".repeat(40)));
    project.run("check runs").exits(2).says("separate runs, not shards");
    project.run("check runs/monday --out runs/monday/again").exits(0);
    project.run("check runs/monday").exits(0).says("lies inside another run's folder");
    project.run("check runs/tuesday --out runs/copy").exits(0);
    project
        .run("baseline update runs")
        .exits(0)
        .says("is a copy of another run")
        .says("with 12 runs");
}

#[test]
fn a_bisection_is_passed_over_and_gives_no_verdict() {
    let project = project();
    store(&project, "runs/gate", 20, &[100.0], |_| {});
    project.write("runs/search/manifest.json", project.read("out/manifest.json"));
    project.write("runs/search/bisect.json", "{}");
    project.run("check runs").exits(0).says("`runs/search` is a bisection");
    project.run("sign-off runs --version 1.0.0").exits(1).says("`runs/search` is a bisection");
    project.run("check runs/search").exits(2).says("is a bisection, which gives no verdict");
}

#[test]
fn requests_that_are_not_all_there_give_no_percentile() {
    let project = project();
    project.edit(
        "perf-gate.toml",
        "'5%' }",
        "'off' }\nobjective = { p85_audio_ttfp_ms = '< 60000' }",
    );
    project.run("check out").exits(0);
    let file = fs::read_dir(project.path("out/requests")).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read_to_string(&file).unwrap();
    let (last_line, first_lines) = whole.trim_end().rsplit_once('\n').map(|(a, b)| (b, a)).unwrap();
    for (content, found) in [(first_lines.to_owned(), 2), (format!("{whole}{last_line}"), 4)] {
        fs::write(&file, content).unwrap();
        project
            .run("check out")
            .exits(1)
            .says(&format!("has {found} completed requests, but the manifest counts 3"));
    }
}

#[test]
fn a_suspect_that_was_never_repeated_is_no_pass() {
    let project = project();
    store(&project, "once", 20, &[100.0], |run| {
        run["measurements"][0]["values"][TTFP] = json!(108.0)
    });
    project.run("check once").exits(3).says("unconfirmed: measured once");
    project.run("sign-off once --version 1.0.0 --out record").exits(1);
    assert_eq!(
        project.json("record/sign-off.json")["entries"][0]["report"]["verdict"],
        "inconclusive"
    );
}

#[test]
fn a_history_takes_the_newest_scale_of_a_derived_metric() {
    let project = project();
    let table = format!(
        "derived.frames = {{ from = '{TTFP}', scale = 2 }}\ntolerance = {{ frames = '5%', "
    );
    project.edit("perf-gate.toml", "tolerance = { ", &table);
    for (nights, scale) in [(1..=8, "scale = 2"), (9..=16, "scale = 4")] {
        project.edit("perf-gate.toml", "scale = 2", scale);
        project.run("--out out --baseline 9").exits(3);
        nights.for_each(|night| {
            store(
                &project,
                &format!("runs/{night}"),
                night,
                &[100.0 + f64::from(night % 3)],
                |_| {},
            )
        });
    }
    let history: Value = project.run("history runs --json").exits(0).stdout.parse().unwrap();
    let series = history["suites"][0]["series"].as_array().unwrap();
    let frames = series.iter().find(|series| series["metric"]["name"] == "frames").unwrap();
    assert_eq!(
        (&frames["points"][0]["value"], &history["suites"][0]["changes"]),
        (&json!(404.0), &json!([]))
    );
}

#[test]
fn a_rise_from_zero_is_given_in_its_unit() {
    let project = project();
    let stall =
        |run: &mut Value| run["measurements"][0]["values"]["mean_audio_underrun_s"] = json!(0.9);
    (1..=3).for_each(|night| {
        store(&project, &format!("nights/{night}"), night, &[100.0], |run| {
            run["measurements"][0]["values"]["mean_audio_underrun_s"] = json!(0)
        });
    });
    project.run("baseline update nights --replace").exits(0);
    store(&project, "stalls", 20, &[100.0], stall);
    project.run("check stalls --out out-checked");
    assert!(project.read("out-checked/report.md").contains("| 0 s | 0.900 s | +0.900 s \\[+0."));
}
