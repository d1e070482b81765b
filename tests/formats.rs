//! Files as each format first stored them, on the simulator. They must keep opening, so nothing
//! under `formats/` is ever rewritten.

use std::fs;
use std::path::PathBuf;

use perf_gate::record::file::FORMAT;

use crate::support::{Project, repository};

fn formats() -> impl Iterator<Item = PathBuf> {
    (1..=FORMAT).map(|format| repository().join(format!("tests/formats/{format}")))
}

#[test]
fn stored_runs_give_their_verdict_and_keep_their_requests() {
    for folder in formats() {
        let (project, run) = (Project::empty(), folder.join("run"));
        project.run(&format!("report {}", run.display())).exits(0).says("Verdict: regressed");
        project
            .run(&format!("check {} --out out", run.display()))
            .exits(1)
            .says("Verdict: regressed");
        let files = fs::read_dir(run.join("requests")).unwrap();
        let stored: usize = files
            .map(|file| fs::read_to_string(file.unwrap().path()).unwrap().lines().count())
            .sum();
        assert_eq!(project.requests("out").len(), stored);
        project.run(&format!("baseline update {}", run.display())).exits(0);
    }
}

#[test]
fn stored_baselines_open_whole() {
    for folder in formats() {
        let project = Project::empty();
        let file = "baselines/demo/sim/0.1.0.toml";
        project.write(file, fs::read(folder.join(file)).unwrap());
        let shown = project.run("baseline show").exits(0).stdout;
        let row = shown
            .lines()
            .find(|row| row.contains("speech/c1") && row.contains("median_audio_ttfp_ms"));
        assert!(
            row.is_some_and(|row| row.contains(" 120.2 ms") && row.ends_with(" 10")),
            "{shown}"
        );
    }
}
