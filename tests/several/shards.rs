//! Several suites in shards.

use super::*;

/// `long` takes longer than the others together, in one cell that cannot be cut.
fn four_suites() -> Project {
    let project = recorded(&["a", "b", "c", "long"].map(|name| quick(name, "")));
    let file = "baselines/long/sim/0.1.0.toml";
    let timed = |line: &str| match line.starts_with("cell_time_s") {
        true => "cell_time_s = [900, 900]\n".to_owned(),
        false => format!("{line}\n"),
    };
    project.write(file, project.read(file).lines().map(timed).collect::<String>());
    project.commit("slow");
    project
}

#[test]
fn whole_suites_are_spread_by_time_and_none_can_be_lost() {
    let (project, github) = (four_suites(), Github::start());
    for shard in 1..=2 {
        project.run(&format!("--all-suites --shard {shard}/2 --out out/{shard}")).exits(0);
    }
    assert_eq!(verdicts(&project, "out/1"), ["long pass"]);
    assert_eq!(verdicts(&project, "out/2"), ["a pass", "b pass", "c pass"]);
    project
        .run("plan --all-suites --shard 1/2")
        .exits(0)
        .says("usually about 15m (15.0 GPU-minutes)");
    post(&project, &github, "publish out/1").exits(4).says("one shard");
    post(&project, &github, "check out --out out-all --post").exits(0).says("4 suites passed");
    assert_eq!((github.comments().len(), github.statuses().len()), (1, 5));

    post(&project, &github, "check out/2 --out out-half --post")
        .exits(1)
        .says("Shard 1/2 is missing");
    assert!(statuses(&github)["perf-gate/long/sim"].starts_with("failure"));
    project.run("check out-half").exits(1).says("Shard 1/2 is missing");
    project.run("check out/1 out/2 out/2").exits(1).says("Shard 2/2 is there 2 times");
    project.run("check out-all out-half").exits(2).says("separate runs");
    project.run("check out --out out/1").exits(2).says("another --out");
    project.run("--all-suites --tier pr --shard 1/2 --out out-other").exits(0);
    project.run("check out-other out/2").exits(1).says("other flags");
    project.edit("out-other/suites.json", "\"sim\"", "\"a100-x1\"");
    project.run("check out/2 out-other").exits(1).says("it ran on `a100-x1` rather than `sim`");
    std::fs::remove_dir_all(project.path("out/2/suites/b")).unwrap();
    project.run("check out --out out-all").exits(4);
    assert_eq!(verdicts(&project, "out-all")[0], "b error");
}

#[test]
fn spare_shards_take_parts_of_a_suite_or_nothing() {
    let wide = quick("wide", "").replace("concurrency = 1", "concurrency = [1, 2]");
    let project = recorded(&[quick("one", ""), wide]);
    let run =
        |shard| project.run(&format!("--all-suites --shard {shard}/4 --out out/{shard}")).exits(0);
    (1..=3).for_each(|shard| drop(run(shard).says("Server 1")));
    run(4).says("This shard had no suite");
    project.run("check out").exits(0).says("3 cells of 2 suites");
    project.run("check out/1 out/2 out/3").exits(1).says("Shard 4/4 is missing");
}
