//! The WebSocket backends, against the simulator in each protocol.

use serde_json::{Value, json};

use crate::support::stub::Stub;
use crate::support::{Project, Sim, sim_suite};

const CHAT: &str = "backend = 'openai-realtime-chat'\ninput_seconds = 0.4\noutput_tokens = 16";
const STREAM: &str = "backend = 'openai-audio-speech-stream'";
const TWO: &str = "concurrency = 1\nrequests = 2\nwarmup = 0\ndefault_tolerance = 'off'";
const VAD: &str = "extra_body.realtime_trigger = 'vad'";

fn project(flags: &str, keys: &[&str]) -> Project {
    Project::new(&sim_suite(flags, &keys.join("\n")))
}

fn of_sessions(project: &Project, field: &str) -> Value {
    project.requests("out").iter().map(|request| request["session"][field].clone()).collect()
}

#[test]
fn each_protocol_is_found_named_and_reported_by_turn() {
    for (flags, keys, protocol, said) in [
        ("", STREAM, "speech-stream", "the speech stream protocol"),
        ("", CHAT, "0.30", "the realtime protocol of 0.30"),
        ("--realtime 0.32", CHAT, "0.32", "the realtime protocol of 0.32"),
        ("--realtime duplex", CHAT, "duplex", "the duplex realtime protocol"),
    ] {
        let load = "turns = 2\nconcurrency = 1\nrequests = 3\nwarmup = 1\nobjective = { 'min_audio_ttfp_ms[turn 2]' = '> 0' }";
        let project = project(&format!("--speed 5 {flags}"), &[keys, load]);
        project.run("--out out").exits(3).says(said).says("Objectives met: 1 of 1");
        assert_eq!(project.json("out/verdict.json")["cells"][0]["protocol"], protocol);
        // With one slot, each duplex session opens only because the one before was closed.
        assert_eq!(of_sessions(&project, "turn"), json!([1, 1, 2, 1]));
        let setups = of_sessions(&project, "setup_ms");
        assert!(setups[1].is_f64() && setups[2].is_null(), "{setups}");
        assert!(project.read("out/report.md").contains("median_audio_rtf[turn 1]"));
    }
}

#[test]
fn input_is_paced_and_its_time_is_in_no_latency() {
    let keys = CHAT.replace("0.4", "2.5");
    let project = project(
        "--realtime 0.32 --speed 5 --request-log sent.jsonl",
        &[&keys, &TWO.replace("= 2", "= 1")],
    );
    project.run("--out out").exits(3);
    let request = &project.requests("out")[0];
    assert!(request["session"]["untimed_ms"].as_f64().unwrap() >= 2500.0);
    let [ttfp_ms, duration_s] =
        ["max_audio_ttfp_ms", "duration"].map(|name| project.value("out", name));
    assert!(1000.0 * duration_s - ttfp_ms >= 2500.0 && ttfp_ms > 0.0);
    assert_eq!(project.read("sent.jsonl").matches("input_audio_buffer.append").count(), 13);
}

#[test]
fn the_servers_vad_ends_a_turn_and_its_wait_is_timed() {
    for protocol in ["0.32", "duplex"] {
        let project = project(&format!("--realtime {protocol} --speed 5"), &[CHAT, TWO, VAD]);
        project.run("--out out").exits(3).says("may not take for speech");
        let [stop_ms, ttfp_ms] = ["min_vad_stop_received_ms", "min_audio_ttfp_ms"]
            .map(|name| project.value("out", name));
        assert!(stop_ms > 400.0 && ttfp_ms > stop_ms, "{stop_ms} {ttfp_ms}");
    }
}

#[test]
fn audio_before_the_end_of_long_speech_is_timed_from_its_own_five_seconds() {
    let project = project("--speed 5", &[&CHAT.replace("0.4", "7.5"), &TWO.replace("= 2", "= 1")]);
    project.run("--out out").exits(3);
    let answers = of_sessions(&project, "answers_ms")[0].as_array().unwrap().clone();
    assert!(
        answers.len() == 2
            && answers.iter().all(|ms| (0.0..2000.0).contains(&ms.as_f64().unwrap())),
        "{answers:?}"
    );
    assert_eq!(
        project.value("out", "max_audio_ttfp_ms").round(),
        answers[0].as_f64().unwrap().round()
    );
}

#[test]
fn a_text_is_spoken_by_either_protocol_that_takes_one_or_at_a_pace() {
    let (speech, paced) = (
        "backend = 'openai-realtime-duplex'",
        format!("{STREAM}\nlength = 'medium'\nwords_per_second = 100"),
    );
    for (flags, keys) in [("--realtime 0.32", speech), ("--realtime duplex", speech), ("", &paced)]
    {
        let project = project(&format!("--speed 10 {flags}"), &[keys, TWO]);
        project.run("--out out").exits(3);
        assert!(project.value("out", "min_audio_duration_s") > 1.0);
    }
}

#[test]
fn a_server_that_waits_for_more_of_a_paced_text_is_no_pass() {
    let paced =
        "length = 'medium'\nwords_per_second = 200\nextra_body.split_granularity = 'sentence'";
    let project = project("--speed 50", &[STREAM, paced, TWO]);
    project.run("baseline record --runs 1").exits(0);
    project.run("").exits(0);
    // As if the server had begun to ignore the setting.
    project.edit("perf-gate.toml", "'sentence'", "'none'");
    let file = "baselines/s/sim/0.1.0.toml";
    project.edit(file, r#""sentence""#, r#""none""#);
    project.run("").exits(3).says("mean_text_wait_ms moved by +");
}

#[test]
fn a_slower_stage_is_caught_against_a_baseline_and_interleaved() {
    let gate = "tolerance = { median_audio_ttfp_ms = '150%' }\nturns = 2";
    for keys in [STREAM, CHAT] {
        let suite = |flags: &str| {
            let config =
                sim_suite(&format!("--output-scale 0.1 {flags}"), &[keys, TWO, gate].join("\n"));
            config.replace(
                "simulated = true",
                "simulated = true\ncomparison = 'interleave'\nidentify_command = ['pwd']",
            )
        };
        let project = Project::new(&suite(""));
        project.run("baseline record --runs 2 --reason r").exits(0);
        project.commit("base");
        project.run("").exits(0);
        project.write("perf-gate.toml", suite("--slowdown talker=20"));
        project.commit("slower");
        project.run("").exits(1).says("median_audio_ttfp_ms is ");
        project.run("--against HEAD~").exits(1).says("worse than the base build");
    }
}

#[test]
fn times_in_another_protocol_are_not_compared() {
    let suite = |protocol: &str| {
        let config = sim_suite(
            &format!("--speed 10 --realtime {protocol}"),
            &[CHAT, TWO, "tolerance = { median_audio_ttfp_ms = '900%' }"].join("\n"),
        );
        config.replace(
            "simulated = true",
            "simulated = true\ncomparison = 'interleave'\nidentify_command = ['pwd']",
        )
    };
    let project = Project::new(&suite("0.30"));
    project.run("baseline record --runs 2 --reason r").exits(0);
    project.commit("base");
    project.write("perf-gate.toml", suite("0.32"));
    project.commit("upgrade");
    project.run("").exits(3).says("`protocol` went from");
    project.run("--against HEAD~").exits(3).says("with one server and");
}

#[test]
fn a_speech_stream_is_told_each_new_voice() {
    let project = project(
        "--speed 10 --request-log sent.jsonl",
        &[STREAM, &TWO.replace("= 2", "= 3"), "turns = 3\ndataset_path = 'rows.jsonl'"],
    );
    let rows = ["vivian", "vivian", "ryan"].map(|voice| {
        json!({"prompt": format!("Hello, {voice}."), "extra_body": {"voice": voice}}).to_string()
    });
    project.write("rows.jsonl", rows.join("\n"));
    project.run("--out out").exits(3);
    let sent = project.read("sent.jsonl");
    assert!(sent.contains(r#""voice":"vivian""#) && sent.contains(r#""voice":"ryan""#), "{sent}");
}

#[test]
fn spoken_words_are_scored() {
    for (flags, keys) in [("", STREAM), ("", CHAT)] {
        let ear = "[suite.s.transcriber]\nmodel = 'ear'\ncommand = ['{perf_gate}', 'sim', '--port', '{port}']";
        let project = project(&format!("--speed 10 {flags}"), &[keys, TWO, "score = 'wer'", ear]);
        project.run("--out out").exits(3);
        assert_eq!(project.value("out", "wer"), 0.0);
    }
}

#[test]
fn nothing_is_green_by_accident() {
    let lines = [("0.30", CHAT), ("0.32", CHAT), ("duplex", CHAT), ("0.30", STREAM)];
    for (fault, reasons) in [
        ("close-early", ["with code 1000, before it was done"; 4]),
        ("cut-stream", ["dropped before the server was done"; 4]),
        ("no-audio", ["no audio"; 4]),
        ("hang", ["timed out after 2s"; 4]),
        ("error-event", ["Simulated fault"; 4]),
        ("failed-status", ["", "status is failed", "status is failed", "did not say why"]),
        ("cancelled-status", ["", "status is cancelled", "status is cancelled", ""]),
    ] {
        for ((protocol, keys), reason) in
            lines.into_iter().zip(reasons).filter(|(_, it)| !it.is_empty())
        {
            let timeout = if fault == "hang" { "timeout = '2s'" } else { "" };
            let flags = format!("--speed 10 --realtime {protocol} --fault {fault}");
            project(&flags, &[keys, &TWO.replace("= 2", "= 1"), timeout])
                .run("")
                .exits(1)
                .says(reason);
        }
    }
}

#[test]
fn a_failed_duplex_turn_still_frees_its_slot() {
    let project = project(
        "--speed 10 --realtime duplex --fault failed-status=2",
        &[CHAT, &TWO.replace("= 2", "= 3")],
    );
    project.run("--out out").exits(1);
    let outcomes =
        Vec::from_iter(project.requests("out").into_iter().map(|it| it["outcome"].clone()));
    assert_eq!(outcomes, ["completed", "failed", "completed"]);
}

#[test]
fn a_barge_in_is_timed_to_the_last_audio_and_the_next_turn_must_work() {
    let probe = "backend = 'openai-realtime-chat'\nkind = 'barge-in'\ninput_seconds = 0.4\nrequests = 1\nwarmup = 0\n\
        system_prompt = 'Give a long answer.'\noutput_tokens = 256";
    let run = |flags: &str, trigger: &str| {
        let project = project(&format!("--realtime {flags}"), &[probe, trigger]);
        (project.run("--out out"), project)
    };
    for (protocol, trigger) in [("0.32", ""), ("duplex", VAD)] {
        let (ran, project) = run(protocol, trigger);
        ran.exits(3).says("Objectives met: 1 of 1");
        assert!(project.value("out", "mean_audio_duration_s") > 1.0);
    }
    run("duplex --fault slow-cancel=2s", "")
        .0
        .exits(1)
        .says("objective `max_barge_in_ms < 1000` broken");
    run("0.32 --fault ignore-cancel --speed 2", "").0.exits(1).says("did not stop the answer");
    run("0.32 --fault failed-status=2 --speed 2", "").0.exits(1).says("status is failed");
    run("0.30", "").0.exits(1).says("which cannot be interrupted");
}

#[test]
fn a_server_without_the_route_or_the_feature_says_so() {
    project("", &[CHAT, TWO, VAD])
        .run("")
        .exits(1)
        .says("the realtime protocol of 0.30, which has no VAD");
    let stub = Stub::start(|_| {});
    let bench = format!(
        "bench --base-url {} --model m --backend openai-realtime-chat --num-prompts 1",
        stub.url
    );
    Project::empty().run(&bench).exits(1).says("HTTP 404: the server opens no WebSocket");
}

#[test]
fn plan_refuses_more_sessions_than_a_duplex_server_takes() {
    let config = sim_suite("", &[CHAT, "concurrency = 2\nrequests = 2"].join("\n"));
    let project = Project::new(
        &config.replace("simulated = true", "simulated = true\nstage_config = 'stages.yaml'"),
    );
    let stages = "session_mode: duplex\nstages: [{stage_id: 0}, {stage_id: 1}, {stage_id: 2}]\n";
    project.write("stages.yaml", stages);
    project.run("plan").exits(2).says("than the 1 that its stage config allows");
    project.write("stages.yaml", format!("{stages}duplex_session: {{max_sessions: 2}}\n"));
    project.run("--out out").exits(3).says("the duplex realtime protocol");
    let search = "concurrency = [1, 3]\nkind = 'capacity'\nobjective.max_audio_ttfp_ms = '< 9000'";
    project.edit("perf-gate.toml", "concurrency = 2", search);
    project.run("plan").exits(2).says("than the 2 that its stage config allows");
    project.edit("perf-gate.toml", "[1, 3]", "[1, 2]");
    project.edit("perf-gate.toml", "output_tokens = 16", "output_tokens = 2");
    project.run("--out search").exits(3).says("the top of its range");
}

#[test]
fn keys_that_do_not_fit_are_refused() {
    for (keys, message) in [
        ([STREAM, "input_seconds = 1"], "needs the backend `openai-realtime-chat`"),
        ([CHAT, "words_per_second = 5"], "needs the backend `openai-audio-speech-stream`"),
        ([CHAT, "turns = 101"], "from 1 to 100"),
        ([CHAT, "turns = 2\nrate = 1"], "without a `rate`"),
        ([CHAT, "extra_body.realtime_trigger = 'VAD!'"], "\"explicit\" or \"vad\""),
        ([CHAT, "kind = 'cancel'"], "needs a backend over HTTP"),
        ([STREAM, "kind = 'barge-in'"], "needs the backend `openai-realtime-chat`"),
    ] {
        project("", &[keys[0], keys[1], TWO])
            .run("plan")
            .exits(2)
            .says("perf-gate.toml")
            .says(message);
    }
}

#[test]
fn bench_takes_upstreams_flags_and_saves_its_keys() {
    let (sim, project) = (Sim::start("--realtime duplex --speed 5"), Project::empty());
    // Half a second of a tone, in stereo at 22,050 Hz.
    let samples = Vec::from_iter(
        (0..22_050).flat_map(|n| (((f64::from(n / 2) / 9.0).sin() * 9e3) as i16).to_le_bytes()),
    );
    let head = b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0\x01\0\x02\0\x22\x56\0\0\x88\x58\x01\0\x04\0\x10\0data\0\0\0\0";
    project.seed_tts("data/en", 4);
    (0..4).for_each(|n| {
        project.write(&format!("data/en/wavs/{n}.wav"), [&head[..], &samples].concat())
    });
    let flags = "--backend openai-realtime-chat --endpoint /v1/realtime --dataset-name seed-tts --dataset-path data \
        --seed-tts-reference-as-input --seed-tts-system-prompt Read --seed-tts-turns-per-session 2 --num-prompts 1 \
        --max-concurrency 1 --output-len 16 --extra-body '{\"realtime_trigger\": \"vad\"}' --save-result --result-filename r.json";
    project
        .run(&format!("bench --base-url {} {flags}", sim.url()))
        .exits(0)
        .says("The server spoke the duplex")
        .never_says("warning");
    let result = project.json("r.json");
    assert_eq!((&result["completed"], &result["protocol"]), (&json!(2), &json!("duplex")));
    for key in [
        "mean_audio_ttfp_ms",
        "mean_ttft_ms",
        "p99_duplex_client_ttfp_ms",
        "median_audio_ttfp_ms[turn 2]",
    ] {
        assert!(result[key].as_f64().is_some_and(|ms| ms > 0.0), "{key} in {result:#}");
    }
    for key in ["session_setup_ms", "vad_stop_received_ms", "vad_stop_to_first_audio_ms"] {
        assert!(result["duplex_request_metrics"][0][key].is_f64(), "{key} in {result:#}");
    }
    project.run("check r.json").exits(3);
}
