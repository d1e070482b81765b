//! `perf-gate.toml` and `plan`.

use crate::support::{Project, Ran, repository, sim_suite};

const SPEECH: &str = "backend = 'openai-audio-speech'\nconcurrency = 1\nrequests = 2";

fn speech_with(keys: &str) -> String {
    sim_suite("", &format!("{SPEECH}\n{keys}"))
}

/// A suite on the default command, with `keys` from line 4.
fn suite_with(keys: &str) -> String {
    format!("format = 1\n[suite.s]\nmodel = 'm'\n{keys}\n[[suite.s.case]]\nname = 'c'\n{SPEECH}\n")
}

#[test]
fn every_shipped_suite_plans_without_a_warning() {
    let config = repository().join("perf-gate.toml");
    let suites: toml::Table = std::fs::read_to_string(&config).unwrap().parse().unwrap();
    let project = Project::empty();
    project.seed_tts("data/seed-tts/en", 120);
    for row in 0..120 {
        let speech = crate::support::wav(1, 16, &[0; 1600]);
        project.write(&format!("data/seed-tts/en/wavs/{row}.wav"), speech);
    }
    project.seed_tts("data/seed-tts/zh", 50);
    project.seed_tts("data/seed-tts-design/en", 50);
    project.world_sense("data/worldsense", 110);
    project.daily_omni("data/daily-omni", 220);
    for suite in suites["suite"].as_table().unwrap().keys() {
        let command = format!("plan --config {} --suite {suite}", config.display());
        let mut plan = project.command(&command);
        let ran = Ran::of(plan.env("PERF_GATE_DATA", project.path("data")));
        ran.exits(0).says("Server").never_says("warning");
    }
}

#[test]
fn the_main_shipped_suites_plan_without_any_data() {
    let plan = format!("plan --config {}", repository().join("perf-gate.toml").display());
    Project::empty().run(&plan).exits(0).says("qwen3-omni-scenarios");
    for suite in
        ["qwen3-tts", "qwen3-tts-pr", "qwen3-tts-bundled", "qwen3-omni", "qwen3-omni-no-chunk"]
    {
        Project::empty().run(&format!("{plan} --suite {suite}")).exits(0);
    }
    let scenarios = Project::empty().run(&format!("{plan} --suite qwen3-omni-scenarios"));
    scenarios.exits(2).says("PERF_GATE_DATA is not set");
}

#[test]
fn a_mistake_in_a_case_names_its_line_and_the_fix() {
    let mistakes = [
        ("warmpu = 2", "unknown key `warmpu`; did you mean `warmup`?"),
        ("tolerance = { median_audio_ttf_ms = '5%' }", "did you mean `median_audio_ttfp_ms`?"),
        ("tolerance = { median_ttft_ms = '5%' }", "cannot produce `median_ttft_ms`"),
        ("tolerance = { median_audio_rtf = 5 }", "\"5%\""),
        ("tolerance = { median_audio_rtf = '-5%' }", "\"5%\""),
        ("tolerance = { mean_audio_duration_s = '5%' }", "is an amount"),
        ("objective = { p95_audio_rtf = 'below 1' }", "\"< 1\""),
        ("objective = { p95_audio_rtf = '< nan' }", "\"< 1\""),
        ("rate = 0", "positive number"),
        ("rate = []", "empty list"),
        ("burstiness = 2", "needs a `rate`"),
        ("length = ['short', 'lnog']", "did you mean `long`?"),
        ("output_tokens = 5", "does not apply to speech"),
        ("timeout = '5'", "not a duration"),
        ("sample_rate = 0", "from 1 to"),
        ("extra_body = { response_format = 'mp3' }", "\"pcm\" or \"wav\""),
        ("endpoint = 'http://x/v1'", "is a path"),
    ];
    for (line, fix) in mistakes {
        let ran = Project::new(&speech_with(line)).run("plan").exits(2);
        assert!(
            ran.stderr.contains("perf-gate.toml:11:") && ran.stderr.contains(fix),
            "{line}: {}",
            ran.stderr
        );
    }
}

#[test]
fn a_mistake_in_a_suite_is_found_before_anything_starts() {
    let mistakes = [
        ("command = ['serve', '{prot}']", "did you mean `{port}`?"),
        ("command = ['serve', '8000']", "must use {port}"),
        ("command = []", "needs a program"),
        ("command = ['serve', '{port}', '{stage_config}']", "set `stage_config`"),
        (
            "command = ['serve', '{port}']\nstage_overrides = { 0 = { max_num_seqs = 2 } }",
            "would never see",
        ),
        ("stage_config = 'gone.yaml'", "gone.yaml"),
        ("extends = 's'", "cycle"),
        ("tolerance = { median_ttft_ms = '5%' }", "no case of this suite"),
    ];
    for (keys, fix) in mistakes {
        let project = Project::new(&suite_with(keys));
        project.run("--out out").exits(2).says(fix);
        assert!(!project.path("out").exists());
    }
}

#[test]
fn the_config_is_found_upward_and_may_come_from_windows() {
    let project = Project::new(&format!("\u{feff}{}", speech_with("").replace('\n', "\r\n")));
    project.write("deep/er/.keep", "");
    crate::support::Ran::of(project.command("plan").current_dir(project.path("deep/er")))
        .exits(0)
        .says("c/c1");
    Project::empty().run("plan").exits(2).says("no perf-gate.toml");
}

#[test]
fn axes_are_crossed_and_requests_pair_with_loads() {
    let case = "backend = 'openai-chat'\ninput_tokens = [10, 20]\nconcurrency = [1, 4]\nrequests = [7, 28]";
    let plan = Project::new(&sim_suite("", case)).run("plan").exits(0).says("4 cells").stdout;
    for (cell, requests) in
        [("c/in10/c1", " 7 "), ("c/in10/c4", " 28 "), ("c/in20/c1", " 7 "), ("c/in20/c4", " 28 ")]
    {
        assert!(plan.lines().any(|line| line.contains(cell) && line.contains(requests)), "{plan}");
    }
}

#[test]
fn tiers_and_names_select_cells() {
    let other = format!("tiers = ['release']\n[[suite.s.case]]\nname = 'quick'\n{SPEECH}");
    let project = Project::new(&speech_with(&other));
    project.run("plan --tier pr").exits(0).says("quick/c1").never_says("c/c1");
    project.run("plan --case c/c1").exits(0).says("1 cell").never_says("quick");
    project.run("plan --case quik").exits(2).says("did you mean `quick`?");
    project.run("plan --case c --tier pr").exits(2);
    project.run("--case c plan").exits(2).says("put the command first");
}

#[test]
fn the_default_tier_gives_way_to_a_tier_or_a_case() {
    let other = format!("tiers = ['release']\n[[suite.s.case]]\nname = 'quick'\n{SPEECH}");
    let config = speech_with(&other)
        .replace("extra_args = []", "extra_args = ['--speed', '20']\ndefault_tier = 'pr'");
    let project = Project::new(&config);
    project.run("").exits(3).says("quick/c1").never_says(" c/c1");
    project.run("--case c").exits(3).says(" c/c1");
    project.run("--tier release").exits(3).says(" c/c1").says("record --suite s --tier release");
}

#[test]
fn the_default_command_fits_the_schema_and_the_time_limit() {
    let project = Project::new(&suite_with("startup_timeout = '7m'"));
    project.write("deploy.yaml", "stages: [{stage_id: 0}]");
    project.write("legacy.yaml", "stage_args: [{stage_id: 0}]");
    let bundled = project.run("plan").exits(0).says("vllm serve m --omni --host 127.0.0.1");
    bundled.says("--stage-init-timeout 420 --init-timeout 420").never_says("--deploy-config");
    project.run("plan --stage-config deploy.yaml").exits(0).says("--deploy-config");
    project.run("plan --stage-config legacy.yaml").exits(0).says("--stage-configs-path");
}

#[test]
fn overrides_reach_the_server_as_flags_or_as_a_copy_of_the_file() {
    let tuning = "async_chunk = false\nstage_overrides = { 0 = { max_num_seqs = 3 } }";
    let flags = r#"--stage-overrides '{"0":{"max_num_seqs":3}}' --no-async-chunk"#;
    Project::new(&suite_with(tuning)).run("plan").exits(0).says(flags);

    let project =
        Project::new(&suite_with(&format!("simulated = true\nstage_config = 'a.yaml'\n{tuning}")));
    project.write("a.yaml", "stages: [{stage_id: 0}, {stage_id: 1}]");
    project.run("--out out").exits(3);
    assert!(project.read("out/stage-config.yaml").contains("max_num_seqs: 3"));
    // Unchunked, the first audio waits for all of it.
    assert!(project.value("out", "min_audio_ttfp_ms") > 300.0);
}

#[test]
fn settings_that_spoil_a_measurement_are_warned_about() {
    let case = "backend = 'openai-audio-speech'\nconcurrency = 8\nrequests = 4\nwarmup = 1\ntolerance = { p99_audio_rtf = '5%' }";
    let ran = Project::new(&sim_suite("", case)).run("plan").exits(0);
    ran.says("never reaches its concurrency").says("warms up below").says("where it needs 100");
}

#[test]
fn too_short_a_reply_for_qwen3_omni_to_speak_gets_a_warning() {
    let case = "backend = 'openai-chat-omni'\noutput_tokens = 1\nconcurrency = 1\nrequests = 1";
    let project = Project::new(&crate::support::sim_suite("", case));
    project.run("plan").exits(0).never_says("talker");
    project.edit("perf-gate.toml", "'m'", "'Qwen/Qwen3-Omni-30B-A3B-Instruct'");
    project.run("plan").exits(0).says("leaves Qwen3-Omni's talker no text to speak");
    project.edit("perf-gate.toml", "output_tokens = 1", "output_tokens = 4");
    project.run("plan").exits(0).never_says("talker");
}
