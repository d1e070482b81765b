//! `history` over run folders and upstream's result files.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, samples, steady_suite};

const TTFP: &str = "median_audio_ttfp_ms";

/// One real run, copied to a folder for each of 20 nights, with a TTFP of about `level`.
fn nights(level: impl Fn(usize) -> f64, edit: impl Fn(usize, &mut Value)) -> Project {
    let project = Project::new(&steady_suite("--speed 10"));
    project.run("--out out").exits(3);
    for night in 1..=20 {
        let mut manifest = project.json("out/manifest.json");
        manifest["started"] = json!(format!("2026-03-{night:02}T02:00:00Z"));
        manifest["commit"] = json!(format!("c0ffee{night:02}"));
        let wobble = [1.0, 1.01, 0.99, 0.995, 1.005][night % 5];
        manifest["measurements"][0]["values"][TTFP] = json!(level(night) * wobble);
        edit(night, &mut manifest);
        project.write(&format!("runs/march/{night}/manifest.json"), manifest.to_string());
        project
            .write(&format!("runs/march/{night}/criteria.json"), project.read("out/criteria.json"));
    }
    project
}

fn history(project: &Project, arguments: &str) -> Value {
    serde_json::from_str(&project.run(&format!("history --json {arguments}")).exits(0).stdout)
        .unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn a_step_gets_its_commits_and_a_spike_stays_a_spike() {
    let level = |night| match night {
        5 | 20 => 300.0,
        ..12 => 100.0,
        _ => 120.0,
    };
    let project = nights(level, |_, _| {});
    let ran = project.run("history runs --out page").exits(0);
    println!("{}", ran.stdout);
    ran.says("(simulated)")
        .says("WORSE from 2026-03-12")
        .says("Last good 2026-03-11 (c0ffee11), first bad 2026-03-12 (c0ffee12)")
        .says("bisect --suite s --case c/c1 --metric median_audio_ttfp_ms --good c0ffee11 --bad c0ffee12")
        .says("the widest first\n  2026-03-05")
        .says("whether it lasts\n  2026-03-20");

    let saved = project.json("page/history.json");
    assert_eq!((&saved["format"], &saved), (&json!(1), &history(&project, "runs")));
    let suite = &saved["suites"][0];
    assert_eq!(list(&suite["changes"]).len(), 1);
    assert!((suite["changes"][0]["moves"][0]["change"].as_f64().unwrap() - 0.2).abs() < 0.01);
    let point = &suite["series"][0]["points"][9];
    assert_eq!((&point["commit"], &point["value"]), (&json!("c0ffee10"), &json!(100.0)));
}

#[test]
fn creep_under_the_tolerance_is_drift() {
    let project = nights(|night| 100.0 + 0.5 * night as f64, |_, _| {});
    project
        .run("history runs")
        .exits(0)
        .says("No lasting change")
        .says("Slow drift")
        .says("worse, 2026-03-01 to 2026-03-20");
}

#[test]
fn failed_unfinished_damaged_and_copied_runs_are_not_counted() {
    let spoil = |night, manifest: &mut Value| match night {
        15..=17 => manifest["progress"] = json!({"state": "running"}),
        18.. => {
            manifest["measurements"][0]["failures"] = json!([{"reason": "HTTP 500", "requests": 1}])
        }
        _ => {}
    };
    let project = nights(|night| if night < 15 { 100.0 } else { 10.0 }, spoil);
    project.write("runs/march/3/manifest.json", "{");
    for name in ["manifest.json", "criteria.json"] {
        project.write(&format!("runs/copy/{name}"), project.read(&format!("runs/march/4/{name}")));
    }
    let ran = project.run("history runs").exits(0).says("19 runs").says("No lasting change");
    ran.says("runs/march/3/manifest.json is damaged")
        .says("HTTP 500")
        .says("unfinished")
        .says("××××××");
    let found = history(&project, "runs");
    let points = list(&found["suites"][0]["series"][0]["points"]);
    assert_eq!(points.iter().filter(|point| point["value"].is_number()).count(), 13);
}

#[test]
fn other_hardware_and_another_workload_are_other_series() {
    let part = |night, manifest: &mut Value| match night {
        ..8 => manifest["hardware"] = json!("old"),
        14.. => manifest["cells"][0]["workload"]["requests"] = json!("99"),
        _ => {}
    };
    let project = nights(
        |night| [100.0, 200.0, 400.0][usize::from(night >= 8) + usize::from(night >= 14)],
        part,
    );
    project
        .run("history runs")
        .exits(0)
        .says("s on old")
        .says("(earlier workload)")
        .never_says("WORSE");
    assert_eq!(list(&history(&project, "runs --hardware old")["suites"]).len(), 1);
}

#[test]
fn filters_choose_and_mistakes_are_named() {
    let project = nights(|_| 100.0, |_, _| {});
    let found = history(&project, "runs --suite s --case c --metric p99_e2el_ms");
    let [series] = list(&found["suites"][0]["series"]) else { panic!("{found}") };
    assert_eq!(series["metric"]["name"], "p99_e2el_ms");
    project.run("history runs --suite t").exits(2).says("did you mean `s`");
    project.run("history runs --case c/c2").exits(2).says("did you mean `c/c1`");
    project.run("history runs --metric median_tpot_ms").exits(2).says("none of these runs");
    project.run("history nowhere").exits(2).says("nowhere does not exist");
    project.run("history out/logs").exits(2).says("found no runs");
}

/// Writes each row of the tidy table into an upstream result file, under `<suite>/<run>/`.
fn write_results(project: &Project, table: &str) {
    let mut lines = table.lines();
    let columns: Vec<&str> = lines.next().unwrap().split(',').collect();
    let mut files: BTreeMap<String, Value> = BTreeMap::new();
    for line in lines {
        let row: BTreeMap<&str, &str> = columns.iter().copied().zip(line.split(',')).collect();
        let time = format!("{:0<6}", row["run"].split_once('T').map_or("", |(_, time)| time));
        let date = format!("{}-{time}", row["date"].replace('-', ""));
        let name =
            format!("{}/{date}/result_test_t_{}_1_20_{date}.json", row["suite"], row["cell"]);
        let backend = match (row["source"], row["suite"].contains("tts")) {
            ("atom", _) => "openai",
            (_, true) => "openai-audio-speech",
            (_, false) => "openai-chat-omni",
        };
        let result = json!({"backend": backend, "completed": 20, "num_prompts": 20, "max_concurrency": 1, "duration": 1});
        let prefix = if ["ttft_ms", "tpot_ms"].contains(&row["metric"]) { "median_" } else { "" };
        files.entry(name).or_insert(result)[format!("{prefix}{}", row["metric"])] =
            json!(row["value"].parse::<f64>().unwrap());
    }
    files.iter().for_each(|(name, result)| project.write(name, result.to_string()));
}

#[test]
#[ignore = "needs the third-party samples that PERF_GATE_SAMPLES names"]
fn real_nightlies_show_their_slowdown_and_their_quiet_stretches_stay_quiet_on_samples() {
    let table = samples("nightly-history/series.csv");
    let project = Project::empty();
    write_results(&project, &fs::read_to_string(table).unwrap());
    // A change is dated by its first run, so a stretch's first day may carry one, and 29 May's
    // has two days of leeway.
    let quiet: [(&str, &[(&str, &str)]); 6] = [
        ("qwen3_tts_base", &[("05-19", "05-26"), ("06-01", "06-17")]),
        ("qwen3_tts_customvoice", &[("05-19", "05-26"), ("06-01", "06-17")]),
        ("qwen3_omni_chunk", &[("03-29", "04-03"), ("04-05", "04-11")]),
        ("DeepSeek-R1-0528", &[("03-29", "04-10"), ("05-09", "05-23")]),
        ("gpt-oss-120b", &[("03-29", "04-15")]),
        ("Llama-3.3-70B-Instruct-MXFP4", &[("05-13", "05-24")]),
    ];
    let mut faults = Vec::new();
    for (suite, stretches) in quiet {
        println!("{suite}\n{}\n", project.run(&format!("history {suite}")).exits(0).stdout);
        let found = history(&project, suite);
        let changes = list(&found["suites"][0]["changes"]);
        let within = |change: &Value, (from, to): (&str, &str)| {
            (from..=to).contains(&&change["date"].as_str().unwrap()[5..10])
        };
        // The text servers' stretches are quiet as suites, while single cells do change level.
        let series = list(&found["suites"][0]["series"]).len();
        let excused = if suite.starts_with("qwen3") { 0 } else { series / 5 };
        let unlabelled = changes.iter().filter(|change| {
            list(&change["moves"]).len() > excused
                && stretches.iter().any(|days| within(change, *days))
        });
        faults.extend(unlabelled.map(|change| format!("{suite}: {}", change["date"])));
        let is_slowdown =
            |c: &Value| within(c, ("05-27", "05-31")) && c["moves"][0]["effect"] == "worse";
        assert!(!suite.contains("tts") || changes.iter().any(is_slowdown), "{suite}");
    }
    assert_eq!(faults, [""; 0]);
}
