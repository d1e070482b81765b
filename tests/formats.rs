//! Files as each format first stored them, on the simulator. They must keep opening, so nothing
//! under `formats/` is ever rewritten.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Project, repository};

/// The newest. Once the gate reads a newer one, the test of refusing that fails.
const FORMAT: u32 = 1;

pub const BASELINE: &str = "baselines/demo/sim/0.1.0.toml";
pub const REQUESTS: &str = "run/requests/01-speech-c1-41dcab.jsonl";
pub const STORED: [&str; 5] =
    [BASELINE, "run/manifest.json", "run/criteria.json", "run/verdict.json", REQUESTS];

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
        project.write(BASELINE, fs::read(folder.join(BASELINE)).unwrap());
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

#[test]
fn a_config_with_every_key_keeps_its_server_and_its_rules() {
    let path = first("config/perf-gate.toml");
    let plan = |suite| {
        Project::empty().run(&format!("plan --config {} --suite {suite}", path.display())).exits(0)
    };
    plan("full")
        .says("Every key")
        .says(r#"MODE=fast serve org/model {port} RUN_FOLDER/stage-config.yaml 420 --overrides '{"1":{"max_num_seqs":4}}'"#)
        .says("a run takes the pr tier")
        .says("speech: median_audio_ttfp_ms 6%, median_audio_rtf 6%, median_audio_audible_ms 6%, mean_audio_stutter_ms 20%, p90_audio_ttfp_ms 20% advisory, p95_audio_rtf <= 0.5\n")
        .says("rows: median_ttft_ms 12%, median_tpot_ms 8%, output_throughput 8%\n");
    plan("inline").says("10 cells").never_says("stages.yaml");
}

#[test]
fn a_history_keeps_its_fields_and_its_findings() {
    let project = Project::empty();
    for night in 1..=8 {
        let mut manifest = frozen("run/manifest.json");
        manifest["started"] = format!("2027-01-0{night}T00:00:00Z").into();
        manifest["commit"] = night.to_string().repeat(40).into();
        for taken in manifest["measurements"].as_array_mut().unwrap() {
            taken["values"]["median_audio_ttfp_ms"] =
                (if night < 5 { 100 } else { 150 } + night % 2).into();
        }
        project.write(&format!("runs/{night}/manifest.json"), manifest.to_string());
        project
            .write(&format!("runs/{night}/criteria.json"), frozen("run/criteria.json").to_string());
    }
    project.write("runs/damaged.json", "");
    project.run("history runs --metric median_audio_ttfp_ms --out out").exits(0);
    let (then, now) = (frozen("records/history.json"), project.json("out/history.json"));
    keeps_fields("history.json", &now);
    let at = |record: &Value, pointer| record.pointer(pointer).unwrap().clone();
    for same in ["/suites/0/runs", "/suites/0/series/0/points", "/suites/0/changes/0/first_after"] {
        assert_eq!(at(&now, same), at(&then, same));
    }
    let change = at(&now, "/suites/0/changes/0/moves/0/change").as_f64().unwrap();
    assert!((change - 0.4975).abs() < 1e-4, "{change}");
}

#[test]
fn a_sign_off_keeps_its_fields_and_its_digests() {
    let project = stored();
    project.write(
        "perf-gate.toml",
        "format = 1\n[suite.demo]\nmodel = 'simulated-omni'\nsimulated = true\n[[suite.demo.case]]\n\
         name = 'speech'\nbackend = 'openai-audio-speech'\nconcurrency = 1\nrequests = 6\n",
    );
    project.run("sign-off run --version 1.0.0 --out out").exits(1);
    let (then, now) = (frozen("records/sign-off.json"), project.json("out/sign-off.json"));
    keeps_fields("sign-off.json", &now);
    for same in
        ["/decision", "/commit", "/config", "/entries/0/judged", "/entries/0/report/verdict"]
    {
        assert_eq!(now.pointer(same).unwrap(), then.pointer(same).unwrap());
    }
}

#[test]
fn a_newer_format_is_refused_in_every_file_before_its_content_is_read() {
    let newer = FORMAT + 1;
    let (toml, json) = (format!("format = {newer}\nnew = 1"), format!(r#"{{"format": {newer}}}"#));
    let cases = [
        ("perf-gate.toml", &toml, "plan", 2),
        (BASELINE, &toml, "check run --out out", 2),
        ("run/manifest.json", &json, "check run --out out", 2),
        ("run/criteria.json", &json, "check run --out out", 2),
        ("run/verdict.json", &json, "report run", 2),
        // The verdict does not rest on single requests.
        (REQUESTS, &json, "check run --out out", 1),
    ];
    for (file, content, command, status) in cases {
        let project = stored();
        project.write(file, content);
        let ran = project.run(command).exits(status).says("upgrade perf-gate");
        ran.says(&format!("{file} has format {newer}, which is newer than this perf-gate reads"));
    }
}

/// A project with the first format's baseline and run folder, and its first start's requests.
pub fn stored() -> Project {
    let project = Project::empty();
    for file in STORED {
        project.write(file, fs::read(first(file)).unwrap());
    }
    project
}

/// For the records that only other programs read: each field of the frozen one is still there.
#[track_caller]
pub fn keeps_fields(name: &str, record: &Value) {
    let [then, now] = [&frozen(&format!("records/{name}")), record].map(|each| fields("", each));
    assert_eq!(Vec::from_iter(then.difference(&now)), Vec::<&String>::new(), "lost from {name}");
}

/// The path and type of everything but nulls and the measured `values`, which vary.
fn fields(path: &str, value: &Value) -> BTreeSet<String> {
    let leaf = |kind| BTreeSet::from([format!("{path}: {kind}")]);
    match value {
        Value::Null => BTreeSet::new(),
        Value::Bool(_) => leaf("boolean"),
        Value::Number(_) => leaf("number"),
        Value::String(_) => leaf("text"),
        Value::Object(_) if path.ends_with(".values") => leaf("values"),
        Value::Array(items) => {
            items.iter().flat_map(|it| fields(&format!("{path}[]"), it)).collect()
        }
        Value::Object(map) => {
            map.iter().flat_map(|(key, it)| fields(&format!("{path}.{key}"), it)).collect()
        }
    }
}

fn first(name: &str) -> PathBuf {
    repository().join("tests/formats/1").join(name)
}

fn frozen(name: &str) -> Value {
    serde_json::from_slice(&fs::read(first(name)).unwrap()).unwrap()
}
