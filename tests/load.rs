//! The load generator: what it sends, when, and what it makes of the answers.

use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::stub::{Stub, send, send_head};
use crate::support::{Project, Sim, sim_suite};

const EVENTS: &str = "text/event-stream";
const REPLY: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}],\"usage\":{\"completion_tokens\":1}}\n\ndata: [DONE]\n\n";

fn case(backend: &str, keys: &str) -> String {
    format!("backend = '{backend}'\n{keys}")
}

fn run(sim_flags: &str, case: &str, status: i32) -> Project {
    let project = Project::new(&sim_suite(sim_flags, case));
    project.run("--out out").exits(status);
    project
}

fn measured(project: &Project) -> Vec<Value> {
    project.requests("out").into_iter().filter(|request| request["phase"] == "measured").collect()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn every_form_of_speech_gives_the_same_length() {
    // Eleven words at 0.3 s, in whole frames of 80 ms.
    let lengths = [
        "",
        "response_format = 'wav'",
        "stream_format = 'sse'",
        "stream_format = 'sse', response_format = 'wav'",
    ]
    .map(|fields| {
        let keys = format!("concurrency = 2\nrequests = 2\nextra_body = {{ {fields} }}");
        run("--speed 10", &case("openai-audio-speech", &keys), 3)
            .value("out", "mean_audio_duration_s")
    });
    assert!(
        lengths
            .iter()
            .all(|length| (length - 3.3).abs() <= 0.08 && (length - lengths[0]).abs() < 1e-9),
        "{lengths:?}"
    );
}

#[test]
fn text_backends_count_tokens_from_usage() {
    for backend in ["openai-chat", "openai-chat-omni", "openai", "vllm"] {
        let project =
            run("", &case(backend, "concurrency = 2\nrequests = 2\noutput_tokens = 12"), 3);
        assert_eq!(project.value("out", "mean_output_tokens"), 12.0, "{backend}");
        let spoke =
            project.measurements("out")[0]["values"].get("median_audio_underrun_s").is_some();
        assert_eq!(spoke, backend == "openai-chat-omni");
    }
}

#[test]
fn stored_chunk_times_give_the_stored_values() {
    let project =
        run("--speed 4", &case("openai-audio-speech", "concurrency = 1\nrequests = 3"), 3);
    let requests = measured(&project);
    let mut firsts: Vec<f64> =
        requests.iter().map(|r| number(&r["audio_chunks"][0]["at_ms"])).collect();
    firsts.sort_by(f64::total_cmp);
    assert_eq!(project.value("out", "median_audio_ttfp_ms"), firsts[1]);
    let chunks = requests.iter().flat_map(|request| request["audio_chunks"].as_array().unwrap());
    let seconds = chunks.map(|chunk| number(&chunk["samples"])).sum::<f64>() / 24_000.0;
    let duration = (number(&requests[2]["sent_ms"]) + number(&requests[2]["end_ms"])) / 1000.0;
    assert!((project.value("out", "audio_throughput") - seconds / duration).abs() < 1e-6);
    assert_eq!(
        requests[0]["audio_format"],
        json!({ "sample_rate": 24_000, "channels": 1, "rate_from": "default" })
    );
}

#[test]
fn raw_speech_has_the_rate_that_was_asked_for() {
    let duration = |sim_flags: &str, keys: &str| {
        let keys = format!("concurrency = 1\nrequests = 1\nwarmup = 0\n{keys}");
        let project =
            run(&format!("--speed 20 {sim_flags}"), &case("openai-audio-speech", &keys), 3);
        project.value("out", "mean_audio_duration_s")
    };
    let resampled = duration("--sample-rate 8000", "extra_body = { sample_rate = 8000 }");
    assert!((resampled - duration("", "")).abs() < 1e-9, "{resampled}");
}

#[test]
fn an_open_loop_keeps_its_schedule_while_the_server_is_busy() {
    let keys = "rate = 50\nburstiness = inf\nrequests = 5\nwarmup = 0";
    let project = run("--fault stall=3s", &case("openai-audio-speech", keys), 3);
    let requests = measured(&project);
    let due: Vec<f64> =
        requests.iter().map(|request| number(&request["scheduled_ms"]).round()).collect();
    assert_eq!(due, [20.0, 40.0, 60.0, 80.0, 100.0]);
    assert!(requests.iter().all(|r| number(&r["sent_ms"]) >= number(&r["scheduled_ms"])));
    assert!(number(&requests[4]["sent_ms"]) < number(&requests[0]["end_ms"]));
}

#[test]
fn concurrency_has_no_hidden_cap() {
    // Requests that have arrived, that are open, and the most that were open at once.
    let state = Arc::new((Mutex::new((0, 0, 0)), Condvar::new()));
    let shared = state.clone();
    let stub = Stub::start(move |stream| {
        let (counts, changed) = &*shared;
        let mut guard = counts.lock().unwrap();
        *guard = (guard.0 + 1, guard.1 + 1, guard.2.max(guard.1 + 1));
        changed.notify_all();
        let wave_end = (guard.0 + 149) / 150 * 150;
        changed
            .wait_timeout_while(guard, Duration::from_secs(60), |c| c.0 < wave_end)
            .unwrap()
            .0
            .1 -= 1;
        send_head(stream, EVENTS);
        send(stream, REPLY);
    });
    let keys = "concurrency = 150\nrequests = 300\noutput_tokens = 1";
    let project = Project::new(&sim_suite("", &case("openai-chat", keys)));
    project.run(&format!("--url {} --out out", stub.url)).exits(3);
    assert_eq!(project.measurements("out")[0]["completed"], 300);
    assert_eq!(state.0.lock().unwrap().2, 150);
}

#[test]
fn first_token_and_first_audio_wait_for_the_real_thing() {
    let late = |content_type: &'static str, opening: Vec<u8>, rest: Vec<u8>| {
        Stub::start(move |stream| {
            send_head(stream, content_type);
            send(stream, &opening);
            sleep(Duration::from_millis(300));
            send(stream, &rest);
        })
    };
    let role = b"data: {\"choices\":[{\"delta\":{\"role\":\"assistant\",\"content\":\"\"}}]}\n\n: ping\n\n";
    let chat = late(EVENTS, role.to_vec(), REPLY.into());
    let project = Project::new(&sim_suite(
        "",
        &case("openai-chat", "concurrency = 1\nrequests = 1\noutput_tokens = 1"),
    ));
    project.run(&format!("--url {} --out out", chat.url)).exits(3);
    assert!(project.value("out", "min_ttft_ms") >= 300.0);
    assert_eq!(project.measurements("out")[0]["values"].get("median_tpot_ms"), None);

    let stereo_48k = b"RIFF\xff\xff\xff\xffWAVEfmt \x10\0\0\0\x01\0\x02\0\x80\xbb\0\0\0\xee\x02\0\x04\0\x10\0data\xff\xff\xff\xff";
    let speech = late("audio/wav", stereo_48k.to_vec(), [0, 16].repeat(96_000));
    let project =
        Project::new(&sim_suite("", &case("openai-audio-speech", "concurrency = 1\nrequests = 1")));
    project.run(&format!("--url {} --out out", speech.url)).exits(3);
    assert!(project.value("out", "min_audio_ttfp_ms") >= 300.0);
    assert!((project.value("out", "mean_audio_duration_s") - 1.0).abs() < 1e-9);
}

#[test]
fn a_failing_server_never_looks_faster() {
    let faults = [
        ("openai-chat", "error-event", "error event: "),
        ("openai-chat", "cut-stream", "the connection dropped"),
        ("openai-chat", "http-500", "HTTP 500: "),
        ("openai-chat-omni", "no-audio", "no audio"),
        ("openai-audio-speech", "no-audio", "no audio"),
        ("openai-audio-speech", "cut-stream", "the connection dropped"),
        ("openai-audio-speech", "silent-audio", "silent"),
        ("openai-audio-speech", "torn-frame", "inside a frame"),
    ];
    for (backend, fault, reason) in faults {
        let flags = format!("--speed 20 --fault {fault}=2 --request-log sent.jsonl");
        let project = run(&flags, &case(backend, "concurrency = 2\nrequests = 10\nwarmup = 0"), 1);
        let verdict = project.json("out/verdict.json");
        let failure = &verdict["cells"][0]["failures"][0];
        assert_eq!(
            (&verdict["verdict"], &failure["requests"]),
            (&json!("failed"), &json!(5)),
            "{fault}"
        );
        assert!(project.read("out/report.md").contains(reason), "{fault}: {failure}");
        let completed =
            measured(&project).into_iter().filter(|request| request["outcome"] == "completed");
        let mean = completed.map(|request| number(&request["end_ms"])).sum::<f64>() / 5.0;
        assert!((project.value("out", "mean_e2el_ms") - mean).abs() < 1e-6);
        assert_eq!(project.json_lines("sent.jsonl").len(), 10, "each request is sent once");
    }
}

#[test]
fn a_server_that_answers_nothing_costs_only_the_warm_up() {
    let keys = "concurrency = 1\nrequests = 50\nwarmup = 1\ntimeout = '200ms'";
    let project = run("--fault hang", &case("openai-audio-speech", keys), 1);
    assert!(project.read("out/report.md").contains("in warm-up: timed out after 200ms"));
    assert_eq!(project.requests("out").len(), 1);
}

#[test]
fn warm_up_absorbs_the_first_sight_of_each_batch_size() {
    let project = run(
        "--fault cold-shape=4s",
        &case("openai-audio-speech", "concurrency = 4\nrequests = 8"),
        3,
    );
    let stalled = |request: &&Value| number(&request["end_ms"]) >= 4000.0;
    let phases: Vec<Value> =
        project.requests("out").iter().filter(stalled).map(|r| r["phase"].clone()).collect();
    assert_eq!(phases, ["warmup"; 4]);
}

/// The prompts that one server sees over two passes of two cells.
fn prompts(backend: &str, keys: &str) -> Vec<String> {
    let project = Project::new(&sim_suite(
        "",
        &case(backend, &format!("concurrency = [1, 2]\nrequests = 4\n{keys}")),
    ));
    let sim = Sim::start(&format!(
        "--model m --speed 10 --request-log {}",
        project.path("sent.jsonl").display()
    ));
    project.run(&format!("baseline record --runs 2 --url {}", sim.url())).exits(0);
    let text = |sent: &Value| {
        let body = &sent["body"];
        body["input"].as_str().or(body["messages"][0]["content"].as_str()).unwrap().to_owned()
    };
    let mut prompts: Vec<String> = project.json_lines("sent.jsonl").iter().map(text).collect();
    prompts.sort();
    prompts
}

fn openings(prompts: &[String]) -> usize {
    prompts.iter().map(|prompt| &prompt[..32]).collect::<BTreeSet<_>>().len()
}

#[test]
fn prompts_are_seeded_and_share_a_prefix_only_on_request() {
    for backend in ["openai-audio-speech", "openai-chat"] {
        let sent = prompts(backend, "");
        assert_eq!((sent.len(), openings(&sent)), (28, 28));
        assert_eq!(sent, prompts(backend, ""));
    }
    assert_eq!(
        openings(&prompts("openai-chat", "shared_prefix_tokens = 20")),
        2,
        "one for each cell"
    );
}

#[test]
fn a_seed_means_the_same_prompts_in_every_release() {
    assert_eq!(
        prompts("openai-audio-speech", "")[0],
        "Afterwards a patient painter painted nine silver spoons outside the market."
    );
    assert_eq!(prompts("openai-chat", "input_tokens = 6")[0], "bag oil iron hair full heat");
}

#[test]
fn a_server_that_counts_no_tokens_is_told_so() {
    let stub = Stub::start(|stream| {
        send_head(stream, EVENTS);
        send(stream, REPLY.replace(",\"usage\":{\"completion_tokens\":1}", ""));
    });
    let project =
        Project::new(&sim_suite("", &case("openai-chat", "concurrency = 1\nrequests = 2")));
    project.run(&format!("--url {}", stub.url)).exits(1).says("sent no `usage`");
}
