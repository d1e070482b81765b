//! `check` and `baseline update` on the result files of upstream's benchmarks.

mod grouping;
mod nightlies;
mod other_tools;
mod quirks;

use serde_json::{Value, json};

use crate::support::Project;

const BASELINE: &str = "baselines/upstream/h100/0.1.0.toml";

/// A speech result of one day in April, `slowdown` times as slow as usual.
fn speech(day: u32, slowdown: f64) -> Value {
    let slow = slowdown * (1.0 + f64::from(day % 3) / 200.0);
    json!({
        "date": format!("202604{day:02}-190000"), "backend": "openai-audio-speech",
        "model_id": "org/voice", "num_prompts": 40, "request_rate": "inf", "max_concurrency": 4,
        "duration": 20.0 * slow, "completed": 40, "failed": 0, "total_input_tokens": 4000,
        "total_output_tokens": 0, "output_throughput": 0.0, "request_goodput": null,
        "total_audio_duration_s": 400.0, "audio_throughput": 20.0 / slow,
        "median_ttft_ms": 100.0 * slow, "median_audio_ttfp_ms": 100.0 * slow,
        "median_audio_rtf": 0.2 * slow, "median_e2el_ms": 2000.0 * slow,
    })
}

fn with(mut result: Value, changes: Value) -> Value {
    result.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    result
}

fn without(mut result: Value, keys: &[&str]) -> Value {
    result.as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str()));
    result
}

/// A project whose baseline is ten days of `result`.
fn with_baseline(result: impl Fn(u32) -> Value) -> Project {
    let project = Project::empty();
    for day in 1..=10 {
        project.write(&format!("old/run{day}.json"), result(day).to_string());
    }
    project.run("baseline update old --hardware h100").exits(0).says("with 10 runs");
    project
}

#[track_caller]
fn check(project: &Project, result: impl ToString, verdict: &str) -> crate::support::Ran {
    project.write("result.json", result.to_string());
    let ran = project.run("check result.json --hardware h100 --out out");
    assert_eq!(project.json("out/verdict.json")["verdict"], verdict, "{}", ran.output());
    ran
}

#[test]
fn a_result_is_judged_without_a_config() {
    check(&Project::empty(), speech(11, 1.0), "no-baseline").exits(3).says("baseline update");
    let project = with_baseline(|day| speech(day, 1.0));
    check(&project, speech(11, 1.0), "pass").exits(0).says("voice/speech/c4-n40");
    check(&project, speech(11, 1.3), "regressed").exits(1);
    assert!(project.read("out/report.md").contains("median_audio_rtf"));
    project.run("check out --hardware h100").exits(1);
    project.run("check result.json --hardware a100").exits(3);
    project.run("check result.json --hardware h100 --suite other").exits(3);
}

#[test]
fn a_diff_previews_the_update_and_writes_nothing() {
    let project = with_baseline(|day| speech(day, 1.0));
    let before = project.read(BASELINE);
    project.write("new.json", speech(13, 1.5).to_string());
    project.run("baseline diff new.json --replace --hardware h100").exits(0).says("+50.0%");
    assert_eq!(project.read(BASELINE), before);
}

#[test]
fn a_suite_in_the_config_lends_its_tolerances_and_objectives() {
    let project = with_baseline(|day| speech(day, 1.0));
    let suite = |keys: &str| {
        let case = "name = 'a'\nbackend = 'openai-audio-speech'\nconcurrency = 1\nrequests = 1";
        format!(
            "format = 1\n[suite.upstream]\nmodel = 'm'\n{keys}\n[[suite.upstream.case]]\n{case}"
        )
    };
    project.write("perf-gate.toml", suite("default_tolerance = '60%'"));
    check(&project, speech(11, 1.3), "pass");
    project.write("perf-gate.toml", suite("objective = { median_audio_rtf = '< 0.1' }"));
    check(&project, speech(11, 1.0), "failed");
}

#[test]
fn only_the_files_say_whether_they_are_simulated() {
    let project = Project::new(&crate::support::steady_suite(""));
    project.write("real.json", speech(1, 1.0).to_string());
    project.write("fake.json", with(speech(2, 1.0), json!({"simulated": true})).to_string());
    project.run("baseline update real.json --hardware sim").exits(2).says("not marked");
    project.run("baseline update real.json --suite sim --hardware h100").says("sim/h100/");
    project.run("baseline update fake.json --hardware h100").exits(0).says("upstream/sim/");
    project.run("check real.json fake.json").exits(2).says("is simulated");
}
