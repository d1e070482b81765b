//! What upstream's files say when something went wrong, or does not apply.

use serde_json::{Value, json};

use super::{BASELINE, check, speech, with, with_baseline, without};

fn omni(day: u32) -> Value {
    let text = json!({
        "backend": "openai-chat-omni", "total_output_tokens": 4000, "output_throughput": 200.0,
        "median_tpot_ms": 9.0, "request_rate": 0.5, "max_concurrency": null,
    });
    with(speech(day, 1.0), text)
}

fn diffusion(day: u32, seconds: f64) -> Value {
    json!([{
        "test_name": "test_image", "backend": "vllm-omni", "timestamp": format!("202604{day:02}-190000"),
        "server_params": {"model": "org/painter"},
        "benchmark_params": {"name": "512x512", "num-prompts": 10, "max-concurrency": 1},
        "result": {
            "completed_requests": 10, "failed_requests": 0,
            "throughput_qps": 1.0 / seconds, "latency_median": seconds,
        },
    }])
}

#[test]
fn a_broken_result_fails_and_enters_no_baseline() {
    let project = with_baseline(|day| speech(day, 1.0));
    let before = project.read(BASELINE);
    let faults = [
        json!({"completed": 39, "failed": 1}),
        json!({"completed": 39}),
        json!({"completed": 0}),
        json!({"total_audio_duration_s": 0}),
        json!({"median_audio_ttfp_ms": 0}),
        json!({"num_audio_ttfp_samples": 39}),
        json!({"median_audio_rtf": -0.2}),
        json!({"median_audio_rtf": null}),
        json!({"median_audio_rtf": "NaN"}),
        json!({"audio_throughput": "Infinity"}),
        json!({"audio_throughput": 0}),
    ];
    for fault in faults {
        let text = with(speech(11, 0.5), fault).to_string();
        let text = text.replace("\"NaN\"", "NaN").replace("\"Infinity\"", "Infinity");
        check(&project, text, "failed").exits(1).never_says("improved");
        project.run("check out --hardware h100").exits(1);
        project.run("baseline update result.json --hardware h100").exits(2).says("left out");
    }
    assert_eq!(project.read(BASELINE), before);
}

#[test]
fn a_crash_is_known_by_its_name() {
    let project = crate::support::Project::empty();
    let zeros =
        json!({"date": null, "backend": null, "num_prompts": 0, "completed": 0, "duration": 0});
    project.write("night/result_test_a_random-mm_0.3_40_20260401-190000.json", zeros.to_string());
    project.run("check night").exits(1).says("a/random-mm/r0.3-n40: failed").says("crashed");
}

#[test]
fn lost_audio_is_never_a_pass_and_token_counts_do_not_matter() {
    let project = with_baseline(omni);
    let recounted = json!({"total_input_tokens": 9000, "total_output_tokens": 5000});
    check(&project, with(omni(11), recounted), "pass");
    check(&project, with(omni(11), json!({"total_audio_duration_s": 300.0})), "inconclusive");
    let silent = with(omni(11), json!({"total_audio_duration_s": 0, "audio_throughput": 0}));
    let silent = without(silent, &["median_audio_rtf", "median_audio_ttfp_ms"]);
    check(&project, silent, "inconclusive").says("only text came");
}

#[test]
fn a_metric_is_gated_when_the_result_or_its_baseline_has_it() {
    let few = |day, slow| without(speech(day, slow), &["median_audio_rtf", "median_audio_ttfp_ms"]);
    let project = with_baseline(|day| few(day, 1.0));
    check(&project, few(11, 1.0), "pass").says("median_audio_ttfp_ms").never_says("ttft");
    check(&project, few(11, 1.3), "regressed");
    assert!(!project.read(BASELINE).contains("output_throughput"));
    check(&with_baseline(|day| speech(day, 1.0)), few(11, 1.0), "failed").says("is missing");
}

#[test]
fn the_diffusion_runner_counts_in_seconds() {
    let project = with_baseline(|day| diffusion(day, 2.0));
    project.run("baseline show").says("2000 ms");
    check(&project, diffusion(11, 2.0), "pass").says("image/512x512/c1-n10").says("2000 ms");
    check(&project, diffusion(11, 2.6), "regressed");
}

#[test]
fn a_slow_night_stays_out_of_the_baseline_and_a_copy_counts_once() {
    let project = with_baseline(|day| speech(day, 1.0));
    project.write("new/slow.json", speech(11, 1.5).to_string());
    ["new/usual.json", "new/usual-copy.JSON"]
        .iter()
        .for_each(|name| project.write(name, speech(12, 1.0).to_string()));
    let ran = project.run("baseline update new --hardware h100").exits(0);
    ran.says("slow.json is left out: it is a regression").says("counts once").says("with 11 runs");
}

#[test]
fn a_gated_derived_metric_is_worked_out_for_an_update_and_a_history() {
    let keys = "derived.frames = { from = 'audio_throughput', scale = 12.5 }\ntolerance = { frames = '5%' }\nmodel =";
    let project = super::Project::new(&crate::support::steady_suite("").replace("model =", keys));
    (1..=5)
        .for_each(|day| project.write(&format!("nights/{day}.json"), speech(day, 1.0).to_string()));
    project.run("baseline update nights --suite s --hardware h100").exits(0).says("with 5 runs");
    let history: Value =
        project.run("history nights --suite s --json").exits(0).stdout.parse().unwrap();
    let series = history["suites"][0]["series"].as_array().unwrap();
    let frames = series.iter().find(|series| series["metric"]["name"] == "frames").unwrap();
    assert_eq!(frames["points"][2]["value"], 250.0);
}
