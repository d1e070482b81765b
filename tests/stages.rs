//! Per-stage figures, the stage that explains a regression, and reference figures.
//!
//! Expected times follow from the timing model in `docs/reference/bench.md`.

use serde_json::{Value, json};

use crate::support::stub::{Stub, send, send_head};
use crate::support::{Project, STEADY_CASE, sim_suite, steady_suite};

const CHAT: &str = "backend = 'openai-chat-omni'\ninput_tokens = 20\noutput_tokens = 4\n";
const SPEECH: &str = "backend = 'openai-audio-speech'\nlength = 'short'\n";
const FEW: &str = "concurrency = 1\nrequests = 3\nwarmup = 0\ndefault_tolerance = 'off'\n";
/// The server's figure does not feel a busy machine.
const GATES: &str = "tolerance = { median_audio_ttfp_ms = '30%', server_audio_ttfp_ms = '30%' }";

#[track_caller]
fn assert_near(found: f64, expected: f64, fraction: f64) {
    assert!((found - expected).abs() <= fraction * expected, "{found} is not {expected}");
}

fn explanation(project: &Project) -> Value {
    project.json("out/verdict.json")["cells"][0]["explanation"].clone()
}

#[test]
fn each_stage_has_its_figures() {
    let project = Project::new(&sim_suite("--noise 0", &format!("{CHAT}{FEW}")));
    project.run("--out out").exits(3);
    let prefill = 30.0 + 0.02 * project.value("out", "median_input_tokens");
    // Four words are 1.2 s of audio: 15 frames, decoded in chunks of 4 and 11.
    let talker_end = prefill + 45.0 + 14.0 * 7.0;
    for (metric, expected) in [
        ("thinker_first_output_ms", prefill),
        ("talker_first_output_ms", prefill + 45.0),
        ("code2wav_first_output_ms", prefill + 45.0 + 3.0 * 7.0 + 22.0),
        ("thinker_first_packet_share_ms", prefill),
        ("talker_first_packet_share_ms", 45.0),
        ("code2wav_first_packet_share_ms", 3.0 * 7.0 + 22.0),
        ("thinker_gen_time_ms", prefill + 30.0),
        ("talker_gen_time_ms", talker_end),
        ("code2wav_gen_time_ms", talker_end + 25.5),
        ("code2wav_output_gap_ms", 11.0 * 7.0 + 25.5 - 22.0),
        ("talker_time_per_unit_ms", 7.0),
        ("talker_engine_ttft_ms", prefill + 45.0),
        ("talker_engine_itl_ms", 7.0),
        ("thinker_engine_tpot_ms", 10.0),
        ("thinker_tokens_per_s", 100.0),
        ("talker_tokens_per_s", 1000.0 / 7.0),
    ] {
        assert_near(project.value("out", &format!("median_stage_{metric}")), expected, 1e-6);
    }
    assert_near(project.value("out", "median_partial_steady_rtf"), (10.0 + 7.0) / 80.0, 1e-6);
    assert!(
        project.measurements("out")[0]["values"]["median_stage_code2wav_tokens_per_s"].is_null()
    );
    assert_eq!(project.requests("out")[0]["stages"][1]["name"], "talker");
    assert!(project.read("out/report.md").contains("talker 45, code2wav 43, delivery"));
}

#[test]
fn a_stage_figure_takes_an_objective_where_the_backend_has_it() {
    let objective = "objective = { p75_stage_talker_engine_tpot_ms = '< 5' }";
    let project = Project::new(&sim_suite("--noise 0", &format!("{CHAT}{FEW}{objective}")));
    project.run("").exits(1).says("`p75_stage_talker_engine_tpot_ms < 5` broken: 7.00 ms");
    project.write("perf-gate.toml", sim_suite("", &format!("{SPEECH}{FEW}{objective}")));
    project.run("plan").exits(2).says("cannot produce `p75_stage_talker_engine_tpot_ms`");
}

#[test]
fn a_stage_that_cannot_exist_is_refused_before_a_server_starts() {
    for (metric, meant) in [
        ("median_stage_thinkr_gen_time_ms", "`median_stage_thinker_gen_time_ms`"),
        ("server_stage_one_gen_time_ms", "`server_stage_"),
    ] {
        let case = format!("{CHAT}{FEW}tolerance = {{ {metric} = '5%' }}");
        let project = Project::new(&sim_suite("", &case));
        project.run("plan").exits(2).says(&format!("did you mean {meant}"));
    }
}

fn blames_each_stage(case: &str) {
    let suite = |flags: &str| {
        sim_suite(&format!("--output-scale 0.3 {flags}"), &format!("{case}{FEW}{GATES}"))
    };
    let project = Project::new(&suite(""));
    project.run("baseline record --runs 3").exits(0);
    for (stage, factor) in [("talker", 3), ("thinker", 6), ("code2wav", 8)] {
        project.write("perf-gate.toml", suite(&format!("--slowdown {stage}={factor}")));
        let ran = project.run("--out out").exits(1);
        for report in [ran.stdout, project.read("out/report.md")] {
            assert!(report.contains(&format!("The time is lost in `{stage}`.")), "{report}");
            assert!(report.contains(&format!("`{stage}` explains it")), "{report}");
        }
    }
    project.write("perf-gate.toml", suite("--slowdown 2.5"));
    project.run("--out out").exits(1).says("by stage").never_says("explains").never_says("lost in");
}

#[test]
fn a_slow_stage_is_named_from_snapshots() {
    blames_each_stage(CHAT);
}

#[test]
fn a_slow_stage_is_named_on_the_speech_route() {
    blames_each_stage(SPEECH);
}

#[test]
fn a_full_stage_is_blamed_for_its_queue() {
    let case = format!("{SPEECH}{FEW}{GATES}").replace("1\nrequests = 3", "3\nrequests = 9");
    let project = Project::new(&sim_suite("--output-scale 0.5", &case));
    project.run("baseline record --runs 3").exits(0);
    let flags = r#"--output-scale 0.5 --stage-overrides '{"1":{"max_num_seqs":1}}'"#;
    project.write("perf-gate.toml", sim_suite(flags, &case));
    project.run("").exits(1).says("`talker` explains it: the wait in its queue");
}

#[test]
fn no_stage_is_named_by_a_baseline_that_timed_only_the_last() {
    let suite = |flags: &str| sim_suite(flags, &format!("{SPEECH}{FEW}{GATES}"));
    let project = Project::new(&suite("--output-scale 0.3"));
    project.run("baseline record --runs 3").exits(0);
    let path = "baselines/s/sim/0.1.0.toml";
    let is_kept = |line: &&str| !line.contains("server_stage_") || line.contains("2_gen_time_ms");
    project.write(path, project.read(path).lines().filter(is_kept).collect::<Vec<_>>().join("\n"));
    project.write("perf-gate.toml", suite("--output-scale 0.3 --slowdown talker=4"));
    project.run("").exits(1).never_says("explains").never_says("lost in");
}

#[test]
fn stages_are_compared_with_the_base_build() {
    let server = "command = ['sh', '-c', 'exec {perf_gate} sim --port {port} --output-scale 0.3 \
                  --slowdown talker=$(cat {checkout}/cost)']";
    let suite = sim_suite("", &format!("{CHAT}{FEW}{GATES}")).replace("extra_args = []", server);
    let project = Project::new(&suite);
    project.write("cost", "2");
    project.commit("base");
    project.write("cost", "6");
    project.run("--against HEAD --out out").exits(1).says("lost in `talker`");
    let breakdown = &explanation(&project)["breakdown"];
    assert_eq!(breakdown["basis"], "base-build");
    let share = &breakdown["stages"][1]["first_packet_ms"];
    assert_near(share["before"].as_f64().unwrap(), 2.0 * 45.0, 0.03);
    assert_near(share["now"].as_f64().unwrap(), 6.0 * 45.0, 0.03);
}

#[test]
fn a_baseline_keeps_only_what_explains_a_regression() {
    let project = Project::new(&sim_suite("", &format!("{CHAT}{FEW}")));
    project.run("baseline record --runs 3").exits(0);
    let baseline = project.read("baselines/s/sim/0.1.0.toml");
    let kept = |part: &str| baseline.lines().filter(|line| line.contains(part)).count();
    assert_eq!((kept("_stage_talker_"), kept("server_stage_1_"), kept("transfer")), (3, 4, 0));
}

#[test]
fn odd_snapshots_never_fail_a_request_and_the_latest_counts() {
    let all = [
        json!("stage_metrics"),
        json!({ "stage_metrics": [1, 2] }),
        json!({ "stage_metrics": { "0": { "stage_gen_time_ms": 1 }, "x": {}, "2": null } }),
        json!({ "stage_metrics": {
            "0": { "stage_name": "<b>", "stage_gen_time_ms": 20, "vllm_itls_ms": [4, "5", null] },
            "1": { "stage_name": 7, "stage_gen_time_ms": "9", "vllm_tpot_ms": -1, "vllm_ttft_ms": 3 },
        } }),
        json!(null),
    ];
    let stub = Stub::start(move |stream| {
        send_head(stream, "text/event-stream");
        for metrics in &all {
            let event = json!({ "choices": [{ "delta": { "content": "a" } }], "metrics": metrics });
            send(stream, format!("data: {event}\n\n"));
        }
        send(stream, "data: [DONE]\n\n");
    });
    let case = format!("{CHAT}{FEW}extra_body = {{ modalities = ['text'] }}");
    let project = Project::new(&sim_suite("", &case));
    project.run(&format!("--url {} --out out", stub.url)).exits(3);
    let values = project.measurements("out")[0]["values"].as_object().unwrap().clone();
    let found = values.into_iter().filter(|(name, _)| name.starts_with("mean_stage_"));
    let expected = json!({
        "mean_stage_0_gen_time_ms": 20.0, "mean_stage_0_engine_itl_ms": 4.0,
        "mean_stage_1_engine_ttft_ms": 3.0,
    });
    assert_eq!(Value::Object(found.collect()), expected);
}

const REFERENCE: &str = "\n[[suite.s.case.reference]]\nsource = 'A paper'\nconcurrency = 1\n\
                         figures = { median_audio_ttfp_ms = 0.5, p75_audio_rtf = 0.34 }\n";

#[test]
fn references_are_shown_and_never_gate() {
    let project = Project::new(&steady_suite(""));
    project.run("baseline record --runs 3").exits(0);
    project.write("perf-gate.toml", steady_suite("") + REFERENCE);
    project.run("--out out").exits(0).says("simulated     0.5 ms  A paper");
    assert!(project.read("out/report.md").contains("| `p75_audio_rtf` | simulated | 0.34 | 1 |"));
    assert!(explanation(&project)["references"][0]["now"].is_null());

    project.edit("out/manifest.json", r#""simulated": true"#, r#""simulated": false"#);
    project.run("check out --out out-real");
    let figure = &project.json("out-real/verdict.json")["cells"][0]["explanation"]["references"][1];
    assert_eq!(figure["now"], project.value("out", "p75_audio_rtf"));
}

#[test]
fn a_wrong_reference_is_named() {
    for (from, to, message) in [
        ("concurrency = 1", "concurrency = 2", "no cell of the case has"),
        ("p75_audio_rtf", "mean_audio_rft", "did you mean `mean_audio_rtf`"),
        ("p75_audio_rtf", "mean_ttft_ms", "cannot produce `mean_ttft_ms`"),
        ("0.34", "nan", "a figure is a number"),
        ("source = 'A paper'", "", "add the key `source`"),
    ] {
        let project = Project::new(&(sim_suite("", STEADY_CASE) + &REFERENCE.replace(from, to)));
        project.run("plan").exits(2).says("perf-gate.toml:").says(message);
    }
}
