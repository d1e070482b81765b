//! The server's own figures, from `/metrics`.

use crate::support::{Project, sim_suite, steady_suite};

/// Each reply is four tokens, spoken as 15 frames of 80 ms.
const CASE: &str = "backend = 'openai-chat-omni'\ninput_tokens = 20\noutput_tokens = 4\n\
                    concurrency = 1\nrequests = 3\nwarmup = 2";

fn server_metrics(project: &Project) -> Vec<String> {
    let values = project.measurements("out")[0]["values"].as_object().unwrap().clone();
    values.into_iter().map(|(name, _)| name).filter(|name| name.starts_with("server_")).collect()
}

#[test]
fn the_differences_cover_the_measured_requests_under_either_prefix() {
    for (flag, is_new) in [("", true), ("--old-metrics-prefix", false)] {
        let project = Project::new(&sim_suite(&format!("--noise 0 {flag}"), CASE));
        project.run("--out out").exits(3);
        let prompt = project.value("out", "mean_input_tokens");
        let prefill = 30.0 + 0.02 * prompt;
        let whole = prefill + 45.0 + 14.0 * 7.0 + 25.5;
        let mut expected = vec![
            ("e2el_ms", whole),
            ("finished_stop_requests", 3.0),
            ("finished_abort_requests", 0.0),
            ("audio_ttfp_ms", prefill + 88.0),
            ("audio_duration_s", 1.2),
            ("audio_rtf", whole / 1200.0),
            ("audio_frames", 3.0 * 1.2 * 24_000.0),
            ("audio_underrun_s", 0.0),
            ("audio_continuity_ok_rate", 1.0),
            ("audio_skipped_requests", 0.0),
            ("transfer_1_to_2_tx_ms", 0.2),
        ];
        if is_new {
            expected.push(("prompt_tokens", 3.0 * prompt));
            expected.push(("generation_tokens", 3.0 * (4.0 + 15.0)));
            expected.push(("stage_1_gen_time_ms", whole - 25.5));
            expected.push(("stage_1_first_output_ms", prefill + 45.0));
            expected.push(("stage_2_first_output_ms", prefill + 88.0));
            expected.push(("stage_1_itl_ms", 7.0));
            expected.push(("stage_1_queue_ms", prefill));
            expected.push(("queue_ms", 0.2));
        }
        for (name, value) in expected {
            let found = project.value("out", &format!("server_{name}"));
            assert!((found - value).abs() < 1e-6, "{name} is {found}, not {value}");
        }
        assert_eq!(server_metrics(&project).iter().any(|name| name.contains("tokens")), is_new);
        let is_meaningless = |name: &&String| {
            ["size_kib", "rx_ms", "in_flight_ms", "2_itl_ms"].iter().any(|end| name.ends_with(end))
        };
        assert_eq!(server_metrics(&project).iter().find(is_meaningless), None);
        let report = project.read("out/report.md");
        assert!(report.contains("finished: stop 3") && !report.contains("transfers"), "{report}");
    }
}

#[test]
fn a_limit_on_what_upstream_does_not_measure_only_informs() {
    let limits = "default_tolerance = 'off'\n\
        tolerance = { server_transfer_0_to_1_size_kib = '5%', median_stage_talker_postprocess_ms = '5%' }\n\
        objective = { server_transfer_1_to_2_rx_ms = '< 1' }\n\
        [[suite.s.waiver]]\ncell = 'c/c1'\nmetric = 'server_transfer_1_to_2_rx_ms'\nbound = '< 2'\n\
        owner = 'a'\nreason = 'b'\nexpires = 2999-01-01";
    let project = Project::new(&sim_suite("--speed 5", &format!("{CASE}\n{limits}")));
    let why = "`server_transfer_1_to_2_rx_ms` only informs: vLLM-Omni does not measure it";
    project
        .run("plan")
        .exits(0)
        .says(why)
        .says("`median_stage_talker_postprocess_ms` only informs");
    project.run("baseline record --runs 1").exits(0);
    project.run("--out out").exits(0);
    assert!(project.read("out/report.md").contains(why));
}

#[test]
fn the_gauges_are_sampled_for_their_peaks() {
    let case =
        "backend = 'openai-chat'\noutput_tokens = 30\nconcurrency = 5\nrequests = 20\nwarmup = 0";
    let overrides = r#"--stage-overrides '{"0":{"max_num_seqs":2}}'"#;
    let project = Project::new(&sim_suite(overrides, case));
    project.run("--out out").exits(3);
    let peak = |gauge: &str| project.value("out", &format!("server_peak_{gauge}"));
    assert_eq!(["running", "waiting", "in_flight"].map(peak), [2.0, 3.0, 5.0]);
}

#[test]
fn audio_that_the_server_skipped_fails_the_cell() {
    // Of the warm-up request and the three measured ones, the second and the fourth.
    let project = Project::new(&steady_suite("--fault skipped-audio=2"));
    project.run("").exits(1).says("skipped the audio of 2 requests (no_audio_data)");
}

#[test]
fn a_server_without_metrics_only_lacks_the_rows() {
    let project = Project::new(&steady_suite(""));
    project.run("baseline record --runs 3").exits(0);
    project.write("perf-gate.toml", steady_suite("--no-metrics"));
    project.run("--out out").exits(0).never_says("missing");
    assert_eq!(server_metrics(&project), [""; 0]);
}
