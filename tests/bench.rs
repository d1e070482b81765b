//! `bench`, with the flags and the result file of `vllm bench serve`.

mod flags;
mod requests;
mod results;

use serde_json::json;

use crate::support::stub::{Stub, send, send_head};
use crate::support::{Project, Ran, Sim};

const SPEECH: &str = "--backend openai-audio-speech --num-prompts 4 --max-concurrency 2";
const SAVE: &str = "--save-result --result-filename r.json";

#[test]
fn a_speech_result_has_upstreams_keys_and_is_read_back() {
    let (project, sim) = (Project::empty(), Sim::start("--speed 50 --model org/voice"));
    let flags = "--omni --dataset-name sentences --metric-percentiles 50,99.9 --metadata gpu=none";
    let ran = project.run(&format!("bench --base-url {} {SPEECH} {flags} {SAVE}", sim.url()));
    ran.exits(0).says("4 of 4 requests completed").says("audio_ttfp_ms").says("(simulated)");
    let result = project.json("r.json");
    let expected = json!({
        "model_id": "org/voice", "completed": 4, "failed": 0, "request_rate": "inf",
        "max_concurrency": 2, "gpu": "none", "simulated": true,
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(result[key], *value));
    let number = |key: &str| result[key].as_f64().unwrap();
    let audio_s = number("total_audio_frames") / 24_000.0;
    assert!((number("audio_throughput") - audio_s / number("duration")).abs() < 1e-6);
    assert!(number("p99.9_audio_rtf") >= number("p50_audio_rtf"));
    for absent in ["mean_ttft_ms", "p99_audio_rtf", "errors"] {
        assert_eq!(result.get(absent), None);
    }
    project.run("baseline update r.json").exits(0).says("upstream/sim/");
    project.run("check r.json").exits(0);
}

#[test]
fn flags_in_either_spelling_reach_the_request_and_results_append() {
    let project = Project::empty();
    let sim = Sim::start(&format!("--speed 50 --request-log {}", project.path("log").display()));
    let flags = "--backend openai-chat --model a --served_model_name b --num_prompts 3 --num-warmups 1 \
        --random_input_len 8 --random-output-len 5 --request-rate 200 --top_k -1 --temperature 0.5 \
        --extra_body '{\"seed\": 7}' --percentile-metrics ttft --tokenizer t --disable-tqdm \
        --append-result --save-detailed --result-dir new --result-filename r.json";
    for _ in 0..2 {
        project.run(&format!("bench --base_url {} {flags}", sim.url())).exits(0);
    }
    let log = project.read("log");
    assert_eq!(log.lines().count(), 8);
    for field in [r#""model":"b""#, r#""top_k":-1"#, r#""temperature":0.5"#, r#""seed":7"#] {
        assert!(log.contains(field), "{field} is not in {log}");
    }
    let results = project.json_lines("new/r.json");
    let last = &results[1];
    assert_eq!((&last["output_lens"], &last["model_id"]), (&json!([5, 5, 5]), &json!("a")));
    assert!(last["max_concurrency"].is_null() && last.get("mean_tpot_ms").is_none());
    let ttfts = last["ttfts"].as_array().unwrap().iter().map(|s| s.as_f64().unwrap());
    assert!(
        (ttfts.sum::<f64>() * 1000.0 / 3.0 - last["mean_ttft_ms"].as_f64().unwrap()).abs() < 1e-6
    );
    project.run("baseline update new").says("with 2 runs");
}

#[test]
fn a_bare_server_is_enough_and_its_sample_rate_comes_from_upstreams_variable() {
    let stub = Stub::start(|stream| {
        send_head(stream, "audio/pcm");
        send(stream, [1; 16_000]);
    });
    let project = Project::empty();
    let bench = format!("bench --base-url {} {SPEECH} {SAVE}", stub.url);
    project.run(&bench).exits(2).says("--model");
    let mut command = project.command(&format!("{bench} --model m"));
    Ran::of(command.env("VLLM_OMNI_BENCH_AUDIO_SAMPLE_RATE", "16000")).exits(0);
    assert_eq!(project.json("r.json")["total_audio_duration_s"], 2.0);
    // Under this prefix the stub has no /health either.
    project.run(&format!("{bench} --model m --base-url {}/prefix", stub.url)).exits(0);
}

#[test]
fn failed_requests_exit_1_and_their_result_fails_the_check() {
    let stub = Stub::start(|stream| send(stream, "HTTP/1.1 500 Internal Server Error\r\n\r\n"));
    let project = Project::empty();
    let ran = project.run(&format!("bench --base-url {} --model m {SPEECH} {SAVE}", stub.url));
    ran.exits(1).says("4 failed");
    assert_eq!(project.json("r.json").get("median_e2el_ms"), None);
    project.run("check r.json").exits(1);
}
