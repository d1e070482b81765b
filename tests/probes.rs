//! Each probe passes on a healthy server and fails on its own fault, with no limits configured.

mod audio;

use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::server::fixture::write_program;
use crate::support::stub::{Stub, send, send_head};
use crate::support::{Project, Sim, sim_suite};

const SUSTAINED: &str =
    "kind = 'sustained'\nduration = '6s'\nconcurrency = 4\ndefault_tolerance = 'off'";
const SLOW: &str =
    "kind = 'slow-consumer'\npause = '200ms'\nlength = 'medium'\nrequests = 1\nwarmup = 0";
const CANCEL: &str = "kind = 'cancel'\nlength = 'medium'\nrequests = 1\nwarmup = 0";
/// Stretches a medium text to over 3 s, and its first audio to 400 ms.
const LONG_STREAM: &str = "--slowdown code2wav=15";
/// 44 words of 0.3 s, at 24 kHz.
const MEDIUM_SAMPLES: f64 = 316_800.0;

fn speech(flags: &str, keys: &str) -> Project {
    Project::new(&sim_suite(flags, &format!("backend = 'openai-audio-speech'\n{keys}")))
}

/// Runs it, and judges that run again once it is its own baseline.
#[track_caller]
fn passes(project: Project) -> Project {
    project.run("--out out").exits(3).says("no-baseline");
    project.run("baseline update out").exits(0);
    project.run("check out").exits(0);
    project
}

#[track_caller]
fn fails(project: Project, reason: &str) -> Project {
    project.run("--out out").exits(1).says(reason);
    assert_eq!(project.json("out/verdict.json")["verdict"], "failed");
    project
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

fn phase(project: &Project, name: &str) -> Vec<Value> {
    project.requests("out").into_iter().filter(|request| request["phase"] == name).collect()
}

fn chunks(request: &Value) -> &[Value] {
    request["audio_chunks"].as_array().unwrap()
}

fn samples(request: &Value) -> f64 {
    chunks(request).iter().map(|chunk| number(&chunk["samples"])).sum()
}

fn first_audio(request: &Value) -> f64 {
    number(&chunks(request)[0]["at_ms"])
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2].midpoint(values[(values.len() - 1) / 2])
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!((value - expected).abs() < 1e-5, "{value} is not {expected}");
}

#[test]
fn a_steady_server_sustains_its_load_for_the_set_time() {
    let project = passes(speech("--slowdown 2", SUSTAINED));
    assert!(project.value("out", "duration") >= 5.999);
    assert!(phase(&project, "measured").iter().all(|request| number(&request["sent_ms"]) < 7000.0));
    assert!(project.read("out/report.md").contains("latency_drift"));
    project.edit("perf-gate.toml", "'6s'", "'1ms'");
    let changed = "`kind` went from `sustained for 6 s` to `sustained for 0.001 s`";
    project.run("").exits(1).says(changed).says("raise the duration");
}

#[test]
fn latency_that_drifts_fails() {
    let project = fails(speech("--fault drift=0.4", SUSTAINED), "`latency_drift < 1.2` broken");
    let requests = phase(&project, "measured");
    let rtf = |from: f64, to: f64| {
        let part = requests.iter().filter(|r| (from..to).contains(&number(&r["sent_ms"])));
        median(part.map(|request| number(&request["end_ms"]) / samples(request)))
    };
    assert_near(project.value("out", "latency_drift"), rtf(4500.0, 1e9) / rtf(0.0, 1500.0));
}

#[test]
fn memory_that_leaks_fails() {
    let flags = "--slowdown 2 --fault leak=5";
    let project = fails(speech(flags, SUSTAINED), "`memory_drift < 0.1` broken");
    let requests = phase(&project, "measured").len() as f64;
    // Between the middles of the two quarters lie about three quarters of the requests.
    let share = project.value("out", "host_memory_growth_mb") / (5.0 * requests);
    assert!((0.4..1.2).contains(&share), "{share}");
    let start = &project.json("out/manifest.json")["starts"][0];
    let loaded = project.value("out", "loaded_host_memory_mb");
    assert_eq!(start["loaded_host_memory_mb"], loaded);
    assert!(number(&start["peak_host_memory_mb"]) > loaded + 4.0 * requests);
    assert!(project.read("out/report.md").contains("host memory after load"));
}

#[test]
fn a_sustained_run_ends_at_its_first_failure() {
    let keys = "kind = 'sustained'\nduration = '30m'\nrequests = 2\nwarmup = 0";
    let project = fails(speech("--speed 20 --fault http-500=7", keys), "1 request failed");
    assert_eq!(project.requests("out").len(), 7);
}

#[test]
fn a_sustained_rate_sends_its_whole_schedule_and_says_what_a_url_hides() {
    let sim = Sim::start("--model m --slowdown 2");
    let project = speech("", "kind = 'sustained'\nduration = '4s'\nrate = 5\nburstiness = inf");
    project.run(&format!("--url {} --out out", sim.url())).exits(3).says("no drift in memory");
    assert_eq!(phase(&project, "measured").len(), 20);
}

#[test]
fn a_slow_reader_gets_all_audio_and_is_not_held_to_speed() {
    let project = speech("--speed 20 --request-log sent.jsonl", SLOW);
    project.edit("perf-gate.toml", "simulated", "objective.p95_audio_rtf = '< 0.001'\nsimulated");
    let project = passes(project);
    let slow = &phase(&project, "measured")[0];
    assert_eq!(samples(slow), MEDIUM_SAMPLES);
    assert_eq!(project.value("out", "audio_delivered_share"), 1.0);
    // 633,600 bytes take at least ten reads of 64 KiB, with a pause after each.
    assert!(number(&slow["end_ms"]) >= 2000.0, "{slow}");
    assert!(project.measurements("out")[0]["values"]["median_audio_rtf"].is_null());
    let sent = project.json_lines("sent.jsonl");
    assert_eq!(sent.len(), 3);
    assert!(sent.iter().all(|line| line["body"] == sent[0]["body"] && line["body"]["seed"] == 42));
}

#[test]
fn audio_dropped_for_a_slow_reader_fails() {
    for format in ["audio", "sse"] {
        let keys =
            format!("{SLOW}\nextra_body.stream_format = '{format}'").replace("medium", "long");
        let project = speech("--speed 20 --fault drop-for-slow-reader=1s", &keys);
        let project = fails(project, "`audio_mismatch_s <= 0` broken");
        let got = samples(&phase(&project, "measured")[0]);
        assert_near(project.value("out", "audio_mismatch_s"), (3.0 * MEDIUM_SAMPLES - got) / 24e3);
    }
}

#[test]
fn a_slow_reader_of_chat_is_held_to_the_audio_that_its_own_request_made() {
    // Each reply is twice as long as the one before, and the third may lose a tenth of a second.
    let replies = |lost: usize| {
        let sent = AtomicUsize::new(0);
        Stub::start(move |stream| {
            let number = sent.fetch_add(1, Ordering::Relaxed);
            let made = 4800 << number;
            let audio = [0, 9].repeat(made - if number == 2 { lost } else { 0 });
            let event = json!({
                "modality": "audio",
                "choices": [{ "delta": { "content": BASE64_STANDARD.encode(audio) } }],
                "metrics": { "stage_metrics": { "2": { "audio_frames": made } } },
            });
            send_head(stream, "text/event-stream");
            send(stream, format!("data: {event}\n\ndata: [DONE]\n\n"));
        })
    };
    let case = "backend = 'openai-chat-omni'\nkind = 'slow-consumer'\npause = '10ms'\n\
                requests = 1\nwarmup = 0\nextra_body.modalities = ['audio']";
    let project = Project::new(&sim_suite("", case));
    project.run(&format!("--url {}", replies(0).url)).exits(3).never_says("different lengths");
    project.run(&format!("--url {} --out out", replies(2400).url)).exits(1);
    assert_near(project.value("out", "audio_mismatch_s"), 0.1);
}

#[test]
fn a_cancelled_request_is_let_go_and_the_next_is_normal() {
    let project = passes(speech(LONG_STREAM, CANCEL));
    let [reference, cancelled, next] = &project.requests("out")[..] else { panic!("not three") };
    assert_eq!(cancelled["outcome"], "cancelled");
    assert!(samples(cancelled) < MEDIUM_SAMPLES / 4.0);
    assert_eq!(samples(next), MEDIUM_SAMPLES);
    assert_near(project.value("out", "cancel_ms"), number(&cancelled["released_ms"]));
    let slowdown = first_audio(next) / first_audio(reference);
    assert_near(project.value("out", "after_cancel_slowdown"), slowdown);
}

#[test]
fn a_request_that_runs_on_after_its_cancel_fails() {
    let flags = format!("{LONG_STREAM} --fault ignore-cancel");
    let project = fails(speech(&flags, CANCEL), "`cancel_wasted_share < 0.5` broken");
    // The six chunks of 25 frames that follow the first take 15 × 32.5 ms each.
    assert!(project.value("out", "cancel_ms") > 2000.0);
}

#[test]
fn a_cancel_that_proves_nothing_or_breaks_the_next_request_fails() {
    fails(speech("--speed 20 --no-metrics", CANCEL), "no num_requests_running gauge");
    fails(speech("--speed 20 --no-async-chunk", CANCEL), "cannot be told from finishing");
    fails(speech("--slowdown 2 --fault no-audio=3", CANCEL), "no audio");
}

fn with_cold_cases_last(flags: &str) -> Project {
    let cold = |name| {
        format!(
            "[[suite.s.case]]\nname = '{name}'\nkind = 'cold'\nbackend = 'openai-audio-speech'\n\
             extra_body.voice = '{name}'\nwarmup = 1\n"
        )
    };
    let keys = format!("concurrency = 1\nrequests = 1\nwarmup = 0\n{}{}", cold("a"), cold("b"));
    speech(&format!("--speed 10 --request-log sent.jsonl {flags}"), &keys)
}

#[test]
fn each_cold_case_is_first_on_a_server_of_its_own() {
    let project = passes(with_cold_cases_last(""));
    let sent = project.json_lines("sent.jsonl");
    let voices: String =
        sent.iter().map(|line| line["body"]["voice"].as_str().unwrap_or("c")).collect();
    assert_eq!(voices, "aaaaacbbbbb");
    let starts: Vec<f64> =
        project.measurements("out").iter().map(|m| number(&m["start"])).collect();
    assert_eq!(starts, [1.0, 1.0, 2.0]);
}

#[test]
fn a_slow_first_request_fails_and_stays_out_of_the_warm_figures() {
    let project = speech("--speed 10 --fault cold-start=2s", "kind = 'cold'");
    let project = fails(project, "`cold_penalty_ms < 1000` broken");
    let cold = first_audio(&phase(&project, "cold")[0]);
    let warm = median(phase(&project, "measured").iter().map(first_audio));
    assert!(cold >= 2000.0);
    assert_near(project.value("out", "cold_audio_ttfp_ms"), cold);
    assert_near(project.value("out", "median_audio_ttfp_ms"), warm);
    assert_near(project.value("out", "cold_penalty_ms"), cold - warm);
}

#[test]
fn a_repeat_is_cold_again() {
    let keys = "kind = 'cold'\nwarmup = 0\nrequests = 1\nobjective.cold_penalty_ms = 'off'";
    let project = speech("--speed 10 --fault cold-start=300ms", keys);
    project.run("baseline record --runs 3").exits(0);
    project.edit("perf-gate.toml", "300ms", "2s");
    project.run("--out out").exits(1).says("Verdict: regressed").says("cold_audio_ttfp_ms");
    let cold = phase(&project, "cold");
    assert!(cold.len() > 1 && cold.iter().all(|request| first_audio(request) >= 2000.0));
}

#[test]
fn a_profile_of_a_sustained_cell_takes_only_five_waves() {
    let keys = "kind = 'sustained'\nduration = '4s'\nconcurrency = 2\nwarmup = 0\n\
                default_tolerance = 'off'\ntolerance.median_audio_ttfp_ms = '60%'\n\
                objective = { latency_drift = 'off', first_output_drift = 'off' }";
    let project = speech("--output-scale 0.1 --speed 4 --request-log sent.jsonl", keys);
    project.run("baseline record --runs 2").exits(0);
    project.edit("perf-gate.toml", r#""--speed", "4""#, r#""--speed", "0.5""#);
    project.write("sent.jsonl", "");
    project.run("--profile --out out").exits(1).says("Verdict: regressed");
    assert_eq!(project.json_lines("sent.jsonl").len(), project.requests("out").len() + 10);
}

#[test]
fn a_probe_takes_its_own_texts_and_a_text_stream_can_be_cancelled() {
    let project = speech("", "kind = 'cancel'\ndataset_path = 'rows.jsonl'");
    project.write("rows.jsonl", r#"{"prompt": "Hello there."}"#);
    project.run("plan").exits(0);
    let keys =
        "backend = 'openai-chat'\nkind = 'cancel'\noutput_tokens = 25\nrequests = 1\nwarmup = 0";
    passes(Project::new(&sim_suite("--slowdown 10", keys)));
}

#[test]
fn a_running_server_cannot_be_cold() {
    let (sim, project) = (Sim::start("--model m --speed 10"), with_cold_cases_last(""));
    let run = |flags: &str| project.run(&format!("--url {} --out out {flags}", sim.url()));
    run("--case a").exits(2).says("`a/c1` cannot be cold with `--url`");
    run("").exits(3).says("`b/c1` was left out");
    assert_eq!(project.measurements("out").len(), 1);
}

#[test]
fn a_probe_s_keys_and_metrics_belong_to_its_kind() {
    let plain = "concurrency = 1\nrequests = 1";
    let mistakes = [
        (
            &*format!("{plain}\nobjective.cancel_ms = '< 9'"),
            r#"`cancel_ms` needs `kind = "cancel"`"#,
        ),
        ("kind = 'cold'\ntolerance.latency_drift = '5%'", r#"needs `kind = "sustained"`"#),
        ("kind = 'slow-consumer'\nobjective.p95_audio_rtf = '< 1'", "its own pauses"),
        ("kind = 'cold'\ntolerance.cold_ttft_ms = '5%'", "cannot produce `cold_ttft_ms`"),
        ("kind = 'sustained'", "add a `duration`"),
        ("kind = 'cancel'\npause = '1s'", r#"`pause` needs `kind = "slow-consumer"`"#),
        ("kind = 'cancel'\nconcurrency = [1, 2]", "`concurrency` must be 1"),
        ("kind = 'sustained'\nduration = '9h'\nrate = 99", "over a million"),
        ("kind = 'sustaned'", "`sustained`"),
    ];
    for (keys, message) in mistakes {
        speech("", keys).run("plan").exits(2).says("perf-gate.toml:").says(message);
    }
}

#[test]
fn torch_comes_from_the_server_s_interpreter_and_its_change_is_shown() {
    let project = speech("--speed 10", "concurrency = 1\nrequests = 1\ndefault_tolerance = 'off'");
    project.edit("perf-gate.toml", "simulated", "torch_command = ['cat', 'torch']\nsimulated");
    project.write("torch", "2.8.0\n");
    project.run("baseline record --runs 1").exits(0);
    project.write("torch", "2.9.1+cu130\n");
    project.run("").exits(0).says("torch, from `2.8.0` to `2.9.1+cu130`");
    std::fs::remove_file(project.path("torch")).unwrap();
    project.run("").exits(0);

    project.edit(
        "perf-gate.toml",
        "torch_command = ['cat', 'torch']\nsimulated = true",
        "devices = []",
    );
    write_program(&project, "bin/python3", "echo wrong");
    write_program(
        &project,
        "venv/python",
        r#"case "$2" in *torch*) echo 2.7.7;; *) exit 1;; esac"#,
    );
    write_program(&project, "bin/vllm", "");
    project.write("bin/vllm", format!("#!{}\n", project.path("venv/python").display()));
    project.run("--out out").exits(4);
    assert_eq!(project.json("out/manifest.json")["setup"]["torch"], "2.7.7");
}
