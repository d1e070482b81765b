//! `--shard`, and `check` merging the shards.

use serde_json::json;

use crate::support::{Project, Ran, steady_suite};

/// Four cells, of which `c/c1` takes as long as the rest together.
fn suite(sim_flags: &str) -> String {
    let matrix = "concurrency = [1, 2, 3, 4]\nrequests = [12, 4, 6, 8]";
    steady_suite(sim_flags).replace("concurrency = 1\nrequests = 3\nwarmup = 1", matrix)
}

fn measured_in_shards(count: u32) -> Project {
    let project = Project::new(&suite(""));
    project.run("baseline record --runs 2").exits(0);
    project.commit("start");
    for index in 1..=count {
        project.run(&format!("--shard {index}/{count} --out out/{index}")).exits(0);
    }
    project
}

fn cells(project: &Project, out: &str) -> Vec<String> {
    let verdict = project.json(&format!("{out}/verdict.json"));
    verdict["cells"]
        .as_array()
        .unwrap()
        .iter()
        .map(|cell| cell["id"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn shards_split_by_time_and_merge_only_when_whole() {
    let project = measured_in_shards(2);
    assert_eq!(cells(&project, "out/1"), ["c/c1"]);
    assert_eq!(cells(&project, "out/2"), ["c/c2", "c/c3", "c/c4"]);
    project.run("check out --out out-all").exits(0).says("No slowdown found in 4 cells");
    assert_eq!(cells(&project, "out-all"), ["c/c1", "c/c2", "c/c3", "c/c4"]);
    assert!(
        project.requests("out-all").len() >= 50,
        "the merged folder has every shard's requests"
    );
    project.run("check out-all").exits(0);
    for shard in 1..=2 {
        let log = project.read(&format!("out-all/logs/shard-{shard}/server-01.log"));
        assert_eq!(log, project.read(&format!("out/{shard}/logs/server-01.log")));
    }
    let sounds = |out| std::fs::read_dir(project.path(out).join("audio")).unwrap().count();
    assert_eq!(sounds("out-all"), sounds("out/1") + sounds("out/2"));
    project.run("baseline update out/1").exits(2).says("no usable shard 2/2");
    project.run("baseline update out --version 0.0.1").exits(0).says("c/c1").says("c/c4");

    project.run("check out/1 --out out-half").exits(1).says("Shard 2/2 is missing");
    assert!(project.read("out-half/report.md").contains("No shard brought `c/c2`"));
    project.run("check out-half").exits(1);
    project.run("baseline update out-half").exits(2);
    project.run("check out/1 out/2 out/2").exits(1).says("Shard 2/2 is there 2 times");
    project.run("check out/1 out/2 --out out/1").exits(2).says("another --out");

    project.edit("out/2/manifest.json", "\"head\": null", "\"head\": \"f00d\"");
    project.run("check out/1 out/2").exits(0);
    project.edit("out/1/manifest.json", "\"head\": null", "\"head\": \"beef\"");
    project.run("check out/1 out/2").exits(1).says("`f00d` rather than `beef`");
    project.edit("out/1/manifest.json", "\"head\": \"beef\"", "\"head\": null");
    project.edit("out/2/manifest.json", "\"attached\": false", "\"attached\": true");
    project.run("check out/1 out/2").exits(1).says("only one of the two ran with `--url`");

    project.commit("later");
    project.run("--shard 2/2 --out out-later").exits(0);
    project.run("check out/1 out-later").exits(1).says("from another commit");
}

#[test]
fn one_bad_shard_decides_the_whole() {
    let project = measured_in_shards(2);
    project.write("perf-gate.toml", suite("--slowdown 4"));
    project.run("--shard 2/2 --out out/2").exits(1);
    let ran = project.run("check out").exits(1).says("Verdict: regressed");
    ran.says("Shard 2/2 differs from the first in the command");
    project.write("perf-gate.toml", suite("--fault die-after=0"));
    project.run("--shard 2/2 --out out/2").exits(4);
    project.run("check out").exits(4).says("Shard 2/2: the server");
}

#[test]
fn a_shard_with_nothing_to_do_starts_no_server_and_git_is_not_needed() {
    let project = Project::new(&steady_suite(""));
    project.run("--shard 1/2 --out out/1").exits(3);
    project
        .run("--shard 2/2 --out out/2")
        .exits(0)
        .never_says("Server 1")
        .says("no cell to measure");
    project.run("check out").exits(3).says("commit unknown").says("no-baseline");
    project.run("check out/2").exits(1).says("Shard 1/2 is missing");
    project.run("baseline update out").exits(0).says("with 1 run");
}

#[test]
fn buildkites_parallel_jobs_are_shards() {
    let project = Project::new(&steady_suite(""));
    let mut command = project.command("--out out");
    Ran::of(command.env("BUILDKITE_PARALLEL_JOB", "2").env("BUILDKITE_PARALLEL_JOB_COUNT", "3"))
        .exits(0);
    assert_eq!(
        project.json("out/manifest.json")["shard"],
        json!({ "index": 3, "count": 3, "matrix": ["c/c1"] })
    );
    for wrong in ["0/2", "3/2", "1", "a/b"] {
        project.run(&format!("--shard {wrong}")).exits(2);
    }
}

#[test]
fn a_shard_is_never_posted_as_if_it_were_the_whole() {
    let project = Project::new(&steady_suite(""));
    project.run("--shard 2/2 --out out --post --repo o/r --pr 1").exits(0).says("one shard");
    project.run("publish out --repo o/r --pr 1").exits(4).says("one shard");
}
