//! What `bench` prints and saves.

use serde_json::{Value, json};

use super::{SAVE, SPEECH};
use crate::support::stub::{Stub, send, send_head};
use crate::support::{Project, Sim};

/// What upstream's client saves of any run, with or without `--omni`.
const KEYS: &str = "date endpoint_type backend label model_id tokenizer_id num_prompts request_rate \
    burstiness max_concurrency duration completed failed total_input_tokens total_output_tokens \
    request_throughput request_goodput output_throughput total_token_throughput \
    max_output_tokens_per_s max_concurrent_requests rtfx total_audio_duration_s total_audio_frames \
    audio_throughput total_images image_throughput average_pixels_per_image total_video_duration_s \
    total_video_frames video_throughput num_ttft_samples num_tpot_samples num_itl_samples \
    num_audio_ttfp_samples num_audio_rtf_samples input_lens output_lens start_times queue_times \
    latencies ttfts itls generated_texts errors";

#[track_caller]
fn saved(project: &Project) -> Value {
    let result = project.json("r.json");
    let missing: Vec<&str> =
        KEYS.split_whitespace().filter(|key| result.get(key).is_none()).collect();
    assert!(missing.is_empty(), "{missing:?} are not in {result:#}");
    result
}

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

fn mean(list: &Value) -> f64 {
    numbers(list).iter().sum::<f64>() / numbers(list).len() as f64
}

#[test]
fn each_requests_audio_timings_add_up_to_the_statistics() {
    let (project, sim) = (Project::empty(), Sim::start("--speed 50 --model m"));
    let asked = "ttft,audio_ttfp,audio_rtf,audio_duration,audio_underrun,client_queue_time";
    let flags = format!("--dataset-name sentences --save-detailed --percentile-metrics {asked}");
    let ran = project.run(&format!("bench --url {} {SPEECH} {SAVE} {flags}", sim.url())).exits(0);
    let result = saved(&project);
    for (list, scale, key) in [
        ("audio_ttfps", 1e3, "mean_audio_ttfp_ms"),
        ("audio_rtfs", 1.0, "mean_audio_rtf"),
        ("audio_durations", 1.0, "mean_audio_duration_s"),
        ("audio_underruns", 1.0, "mean_audio_underrun_s"),
        ("queue_times", 1e3, "mean_client_queue_time_ms"),
    ] {
        assert!(
            (mean(&result[list]) * scale - result[key].as_f64().unwrap()).abs() < 1e-6,
            "{key}"
        );
    }
    assert_eq!(result["audio_chunk_times"][3][0], result["audio_ttfps"][3]);
    let length: f64 = numbers(&result["audio_chunk_durations"][3]).iter().sum();
    assert!((length - numbers(&result["audio_durations"])[3]).abs() < 1e-9);
    // The last request waited for one of the first two.
    let latencies = numbers(&result["latencies"]);
    assert!(numbers(&result["queue_times"])[3] >= latencies[0].min(latencies[1]));
    assert_eq!(
        (&result["total_input_tokens"], &result["output_throughput"]),
        (&json!(null), &json!(0.0))
    );
    let frames =
        format!("{:41}{}\n", "Total audio frames generated:", result["total_audio_frames"]);
    ran.says(&frames).says("P99 AUDIO_TTFP (ms):").never_says("TTFT").never_says("warning: --");
    project.run("baseline update r.json").exits(0);
}

#[test]
fn a_run_in_which_every_request_failed_has_upstreams_keys() {
    let stub = Stub::start(|stream| send(stream, "HTTP/1.1 500 Internal Server Error\r\n\r\n"));
    let project = Project::empty();
    let flags = "--model m --num-prompts 2 --input-len 4 --save-detailed";
    project
        .run(&format!("bench --url {} {flags} {SAVE}", stub.url))
        .exits(1)
        .says("Failed requests:");
    let result = saved(&project);
    let figures = ["failed", "total_input_tokens", "request_throughput", "output_lens"]
        .map(|key| &result[key]);
    assert_eq!(json!(figures), json!([2, 0, 0.0, [0, 0]]));
    assert!(result["duration"].as_f64().unwrap() > 0.0);
    assert!(result["errors"][1].as_str().unwrap().contains("500"));
}

#[test]
fn a_short_but_finished_reply_is_a_success() {
    let stub = Stub::start(|stream| {
        send_head(stream, "text/event-stream");
        let usage = json!({ "prompt_tokens": 4, "completion_tokens": 1 });
        let event =
            json!({ "choices": [{ "text": "No", "finish_reason": "stop" }], "usage": usage });
        send(stream, format!("data: {event}\n\ndata: [DONE]\n\n"));
    });
    let project = Project::empty();
    let flags =
        "--model m --num-prompts 1 --input-len 4 --ignore-eos --save-detailed --burstiness 2";
    project.run(&format!("bench --url {} {flags} {SAVE}", stub.url)).exits(0).never_says("TPOT");
    let result = saved(&project);
    let keys = [
        "total_output_tokens",
        "max_output_tokens_per_s",
        "max_concurrent_requests",
        "num_tpot_samples",
        "burstiness",
    ];
    assert_eq!(json!(keys.map(|key| &result[key])), json!([1, 1.0, 1, 0, 2.0]));
}

#[test]
fn stages_are_shown_and_saved_when_asked_for() {
    let (project, sim) = (Project::empty(), Sim::start("--speed 50 --model m"));
    let flags =
        "--backend openai-chat-omni --num-prompts 2 --input-len 4 --output-len 8 --print-stage";
    let ran = project.run(&format!("bench --url {} {flags} {SAVE}", sim.url())).exits(0);
    ran.says("stage_talker_gen_time_ms").says("Median TTFT (ms):").says("Mean AUDIO_RTF:");
    assert!(project.json("r.json")["p99_stage_talker_gen_time_ms"].as_f64().unwrap() > 0.0);
}

#[test]
fn the_default_file_is_named_by_the_local_time_and_stays_in_its_folder() {
    let (project, sim) = (Project::empty(), Sim::start("--speed 200 --model org/m"));
    let flags = "--backend /v1/videos --size 64x64 --num-prompts 1 --save-result --result-dir out";
    let now = || jiff::Timestamp::now() + jiff::SignedDuration::from_hours(9);
    let spelt = || now().strftime("%Y%m%d-%H%M%S").to_string();
    let (before, mut command) =
        (spelt(), project.command(&format!("bench --url {} {flags}", sim.url())));
    crate::support::Ran::of(command.env("TZ", "JST-9")).exits(0);
    let path = std::fs::read_dir(project.path("out")).unwrap().next().unwrap().unwrap().path();
    let result = project.json(path.to_str().unwrap());
    let date = result["date"].as_str().unwrap().to_owned();
    assert!(path.ends_with(format!("v1-videos-infqps-m-{date}.json")), "{path:?}");
    assert!((before..=spelt()).contains(&date), "{date}");
    assert_eq!(result["percentiles_video_rtf"], json!([[99.0, result["p99_video_rtf"]]]));
}
