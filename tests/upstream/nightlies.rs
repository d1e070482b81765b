//! vLLM-Omni's real nightlies, each night against the other quiet ones. Needs `PERF_GATE_SAMPLES`.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value};

use crate::support::{Project, samples};

const QUIET: [&str; 11] = [
    "03-28", "03-29", "03-30", "04-01", "04-02", "04-03", "04-04", "04-05", "04-08", "04-10",
    "04-11",
];

#[test]
#[ignore = "needs the third-party samples that PERF_GATE_SAMPLES names"]
fn the_bad_night_regresses_and_quiet_nights_do_only_when_slowed_on_samples() {
    let raw = samples("nightly-history/raw");
    let folder = |night: &str| raw.join(format!("2026-{night}"));
    let against_the_others = |night: &str| {
        let project = Project::empty();
        let others = QUIET.into_iter().filter(|other| *other != night).map(folder);
        let mut update = project.command("baseline update --hardware h100");
        assert!(update.args(others).output().unwrap().status.success());
        project
    };
    assert_eq!(verdict(&against_the_others("04-12"), &folder("04-12"), 1.0, false), "regressed");
    let mut quiet = Vec::new();
    for night in QUIET {
        let project = against_the_others(night);
        quiet.push(verdict(&project, &folder(night), 1.0, false));
        for durations in [false, true] {
            assert_eq!(verdict(&project, &folder(night), 1.3, durations), "regressed", "{night}");
        }
    }
    println!("{:?}", QUIET.iter().zip(&quiet).collect::<Vec<_>>());
    let count = |verdict: &str| quiet.iter().filter(|found| *found == verdict).count();
    assert!(count("regressed") <= 1 && count("failed") == 0 && count("pass") > 5, "{quiet:?}");
}

fn verdict(project: &Project, night: &Path, slowdown: f64, durations: bool) -> String {
    for file in fs::read_dir(night).unwrap().map(Result::unwrap) {
        let mut result: Map<String, Value> =
            serde_json::from_slice(&fs::read(file.path()).unwrap()).unwrap();
        for (key, value) in &mut result {
            let is_time = key.ends_with("_ms") || key.ends_with("_rtf");
            let factor = match key.ends_with("_throughput") {
                true => 1.0 / slowdown,
                false if is_time || durations && key.contains("duration") => slowdown,
                false => continue,
            };
            *value = (value.as_f64().unwrap() * factor).into();
        }
        project.write(
            &format!("night/{}", file.file_name().display()),
            Value::from(result).to_string(),
        );
    }
    project.run("check night --hardware h100 --out out");
    project.json("out/verdict.json")["verdict"].as_str().unwrap().to_owned()
}
