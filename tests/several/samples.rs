//! Upstream's whole nightly as one run, on the simulator.

use serde_json::{Value, json};

use super::*;
use crate::import::supply_files;
use crate::server::fixture::write_program;
use crate::support::samples;

const PLANTED: &str = "hw-test_higgs_audio_v3";
const SPEED: f64 = 200.0;
const MOST_REQUESTS: u64 = 2;

/// Every suite of every matrix, named by its file.
fn import_all(project: &Project) -> BTreeMap<String, Value> {
    let mut suites = BTreeMap::new();
    for file in std::fs::read_dir(samples("upstream-samples/matrices")).unwrap() {
        let path = file.unwrap().path();
        let config = project.run(&format!("import '{}'", path.display())).exits(0).stdout;
        let config: Value = toml::from_str(&config).unwrap();
        for (name, suite) in config["suite"].as_object().unwrap() {
            supply_files(project, suite, &samples("upstream-samples"));
            suites.insert(format!("{}.{name}", path.file_stem().unwrap().display()), suite.clone());
        }
    }
    suites
}

/// With every cell, in seconds in place of hours. So no time is gated, and limits for real GPUs go.
fn shrink(suite: &mut Value) {
    let each = |axis: &mut Value, change: &dyn Fn(&Value) -> Value| match axis {
        Value::Array(values) => values.iter_mut().for_each(|value| *value = change(value)),
        value => *value = change(value),
    };
    suite["simulated"] = json!(true);
    suite["extra_args"] = json!(["--speed", SPEED.to_string(), "--output-scale", "0.1"]);
    for case in suite["case"].as_array_mut().unwrap() {
        let keys = case.as_object_mut().unwrap();
        keys.retain(|key, _| !["objective", "tolerance", "reference"].contains(&key.as_str()));
        keys.extend([("default_tolerance".into(), json!("off")), ("warmup".into(), json!(0))]);
        for (key, axis) in keys {
            match key.as_str() {
                "rate" => each(axis, &|rate| json!(rate.as_f64().unwrap() * SPEED)),
                "requests" => {
                    each(axis, &|count| json!(count.as_u64().unwrap().min(MOST_REQUESTS)))
                }
                _ => {}
            }
        }
    }
}

#[test]
#[ignore = "needs the third-party samples that PERF_GATE_SAMPLES names"]
fn all_matrices_in_four_shards_give_one_comment_led_by_the_slowdown_on_samples() {
    let (project, github) = (Project::empty(), Github::start());
    write_program(&project, "bin/ffmpeg", "for last; do :; done; echo video > $last");
    let mut suites = import_all(&project);
    suites.values_mut().for_each(shrink);
    let planted = suites.keys().find(|name| name.starts_with(PLANTED)).unwrap().clone();
    let mut write = |speed: &str| {
        let suite = suites.get_mut(&planted).unwrap();
        suite["extra_args"][1] = json!(speed);
        suite["case"][0]["tolerance"] = json!({ "median_audio_ttfp_ms": "60%" });
        let config = json!({ "format": 1, "suite": suites });
        project.write("perf-gate.toml", toml::to_string(&config).unwrap());
    };
    write("1");
    project.run("baseline record --all-suites --runs 1").exits(0);
    write("0.2");
    project.commit("slower");

    for shard in 1..=4 {
        let ran = project.run(&format!("--all-suites --shard {shard}/4 --out out/{shard}"));
        assert!(matches!(ran.status, Some(0 | 1)), "{}", ran.output());
    }
    post(&project, &github, "check out --out out-all --post").exits(1);
    let [comment] = &github.comments()[..] else { panic!("one comment") };
    let tally = format!("1 suite regressed, {} passed.", suites.len() - 1);
    assert!(suites.len() > 25 && comment.body.contains(&tally), "{}", comment.body);
    assert!(comment.body.split("\n#### ").nth(1).unwrap().starts_with(&format!("❌ `{planted}`")));
    assert_eq!(github.statuses().len(), suites.len() + 1);
}
