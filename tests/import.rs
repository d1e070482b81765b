//! `import`, and the stage config edits that it relies on.

use serde_json::{Value, json};

use crate::support::{Project, Ran, samples, sim_suite};

/// Imports `tests`, and saves the output as the project's config.
fn import(tests: Value, flags: &str) -> (Project, Ran, Value) {
    let project = Project::empty();
    project.write("m.json", tests.to_string());
    let ran = project.run(&format!("import m.json {flags}")).exits(0);
    project.write("perf-gate.toml", &ran.stdout);
    let config: Value = toml::from_str(&ran.stdout).unwrap();
    (project, ran, config["suite"].clone())
}

fn test(server: Value, benchmarks: Value) -> Value {
    let mut test =
        json!({ "test_name": "test_t", "server_params": server, "benchmark_params": benchmarks });
    test["server_params"]["model"] = json!("m");
    test
}

fn cases(benchmarks: Value, flags: &str) -> (Ran, Vec<Value>) {
    let (project, ran, suites) = import(json!([test(json!({}), benchmarks)]), flags);
    project.run("plan").exits(0);
    (ran, suites["t"]["case"].as_array().unwrap().clone())
}

fn columns(cases: &[Value], keys: &[&str]) -> Value {
    cases.iter().map(|case| Value::from_iter(keys.iter().map(|key| case[key].clone()))).collect()
}

fn small() -> Value {
    json!([{ "num_prompts": 2, "max_concurrency": 1, "random_input_len": 8, "random_output_len": 4 }])
}

#[test]
fn sweeps_are_zipped_in_either_spelling() {
    let (_, cases) = cases(
        json!([
            { "name": "zip", "num_prompts": [10, 40], "max_concurrency": [1, 4] },
            { "name": "one", "num-prompts": [8], "max-concurrency": [2, 4] },
            { "name": "both", "num_prompts": 6, "request_rate": [0.5, 2], "max_concurrency": 3 },
            { "name": "counts", "num_prompts": [4, 8], "max_concurrency": 2 },
            { "name": "burst", "num_prompts": 5, "request_rate": "inf" },
        ]),
        "",
    );
    let expected = json!([
        ["zip", [1, 4], null, [10, 40]],
        ["one", [2, 4], null, 8],
        ["both-r0.5", null, [0.5, 2.0], 6],
        ["both-c3", 3, null, 6],
        ["counts-c2", 2, null, 4],
        ["counts-c2-2", 2, null, 8],
        ["burst", 5, null, 5],
    ]);
    assert_eq!(columns(&cases, &["name", "concurrency", "rate", "requests"]), expected);
    assert_eq!(
        columns(&cases[..1], &["backend", "input_tokens", "output_tokens"]),
        json!([["openai-chat-omni", 1024, 128]])
    );
}

#[test]
fn only_what_is_surely_a_limit_can_block() {
    let with =
        |baseline| json!({ "num_prompts": 8, "max_concurrency": [1, 4], "baseline": baseline });
    let benchmarks = json!([
        with(json!({ "mean_ttft_ms": 100_000 })),
        with(json!({ "mean_ttft_ms": 300, "audio_throughput": 2.5, "mean_audio_rtf": 100_000 })),
        with(json!({ "mean_ttft_ms": 312.47 })),
        with(json!({ "mean_ttft_ms": [100, 400], "mean_e2el_ms": { "4": 900 } })),
        with(json!({ "H100": { "mean_ttft_ms": [50, 70], "mean_wer": 1 } })),
    ]);
    let (ran, found) = cases(benchmarks.clone(), "");
    ran.says("placeholders").says("import with --limits").says("`mean_wer` is dropped");
    let limits = json!({ "mean_ttft_ms": "<= 300", "audio_throughput": ">= 2.5" });
    assert_eq!(columns(&found, &["objective"]), json!([[null], [limits], [null], [null], [null]]));
    assert_eq!(columns(&found[..2], &["reference"]), json!([[null], [null]]));
    let figures =
        |case: &Value| columns(case["reference"].as_array().unwrap(), &["concurrency", "figures"]);
    let at_four = json!({ "mean_ttft_ms": 400.0, "mean_e2el_ms": 900.0 });
    assert_eq!(figures(&found[3]), json!([[1, { "mean_ttft_ms": 100.0 }], [4, at_four]]));
    assert_eq!(found[4]["reference"][1]["source"], "upstream's m.json, on H100");

    let (_, found) = cases(json!([benchmarks[3], benchmarks[4]]), "--limits");
    let at_four = json!({ "mean_ttft_ms": "<= 400", "mean_e2el_ms": "<= 900" });
    let expected = json!([[1, { "mean_ttft_ms": "<= 100" }], [4, at_four], [[1, 4], null]]);
    assert_eq!(columns(&found, &["concurrency", "objective"]), expected);
}

#[test]
fn the_diffusion_dialect_becomes_image_and_video_cases() {
    let baseline =
        json!({ "throughput_qps": 0.1, "latency_mean": 6.15, "peak_memory_mb_max": 100_000 });
    let shape = json!({ "width": 64, "height": 32, "num_frames": 9, "weight": 1 });
    let row = json!({ "prompt": "新年", "image_urls": ["data:image/png;base64,AA=="], "seed": 7 });
    let (ran, cases) = cases(
        json!([
            { "dataset": "random", "task": "t2i", "width": 96, "height": 64, "num-inference-steps": 4, "baseline": baseline },
            { "dataset": "random", "task": "i2v", "random-request-config": [shape], "baseline": baseline, "skip-performance-assertion": true },
            { "dataset": "custom", "task": "ti2i", "dataset-path-inline": { "type": "jsonl", "content": [row] } },
        ]),
        "",
    );
    ran.says("through `/v1/chat/completions`").says("names no size");
    let expected = json!([
        ["/v1/images/generations", "96x64", null, { "num_inference_steps": 4 }],
        ["/v1/videos", "64x32", 1, { "num_frames": 9 }],
        ["/v1/images/edits", null, null, { "prompt": "新年", "url": row["image_urls"][0], "seed": 7 }],
    ]);
    assert_eq!(columns(&cases, &["backend", "size", "input_images", "extra_body"]), expected);
    let limits = json!({ "request_throughput": ">= 0.1", "mean_e2el_ms": "<= 6150", "max_peak_memory_mb": "<= 100000" });
    assert_eq!(columns(&cases[..2], &["objective"]), json!([[limits], [null]]));
    assert_eq!(cases[1]["reference"][0]["figures"]["mean_e2el_ms"], 6150.0);
}

#[test]
fn several_inline_rows_are_printed_for_a_file() {
    let rows = json!({ "content": [{ "prompt": "a" }, { "prompt": "b" }] });
    let benchmark = json!([{ "dataset": "custom", "dataset-path-inline": rows }]);
    let (project, ran, _) = import(json!([test(json!({}), benchmark)]), "");
    let rows: Vec<&str> =
        ran.stdout.lines().filter(|l| l.starts_with("# {")).map(|l| &l[2..]).collect();
    assert_eq!(rows.len(), 2);
    project.run("plan").exits(2).says("datasets/t-t2i.jsonl");
    project.write("datasets/t-t2i.jsonl", rows.join("\n"));
    project.run("plan").exits(0);
}

#[test]
fn server_arguments_reach_the_command() {
    let omni = json!({
        "serve_args": { "usp": 2, "use_hsdp": true, "off": false, "cache-config": { "a": null } },
        "extra_cli_args": ["--no-async-chunk", "--port=1", "--init-timeout", 900],
        "stage_overrides": { "1": { "max_num_seqs": 4 } },
    });
    let (project, ran, _) = import(json!([test(omni, small())]), "");
    ran.says("`--port 1` is not carried over");
    let plan = project.run("plan").exits(0).never_says("--off").says("--no-async-chunk");
    let plan =
        plan.says("--init-timeout 900").says(r#"--stage-overrides '{"1":{"max_num_seqs":4}}'"#);
    plan.says(r#"--cache-config '{"a":null}'"#).says("--usp 2").says("--use-hsdp");

    let plain = json!({ "use_omni": false, "extra_cli_args": ["--skip-mm-profiling"] });
    let (project, ..) = import(json!([test(plain, small())]), "");
    project.run("plan").exits(0).never_says("--omni").says("--skip-mm-profiling");
}

#[test]
fn a_realtime_benchmark_becomes_a_case() {
    let talk = json!([{
        "name": "vad", "backend": "openai-realtime-chat", "endpoint": "/v1/realtime", "num_prompts": 4, "max_concurrency": 1,
        "dataset_name": "seed-tts", "dataset_path": "data", "seed_tts_reference_as_input": true, "output_len": 256,
        "seed_tts_system_prompt": "Read.", "seed_tts_turns_per_session": 2, "extra_body": { "realtime_trigger": "vad" },
    }]);
    let (_, ran, suites) = import(json!([test(json!({}), talk)]), "");
    ran.never_says("seed_tts");
    let keys = ["backend", "system_prompt", "turns", "output_tokens", "extra_body"];
    let expected =
        json!([["openai-realtime-chat", "Read.", 2, 256, { "realtime_trigger": "vad" }]]);
    assert_eq!(columns(suites["t"]["case"].as_array().unwrap(), &keys), expected);
}

#[test]
fn entries_pool_and_nothing_is_lost_in_silence() {
    let second = json!([
        { "name": "off", "enabled": false },
        { "backend": "openai-embeddings" },
        { "name": "odd", "dataset_name": "sharegpt" },
        { "name": "kept", "num_prompts": 1, "frobnicate": 1, "extra_body": { "gone": null } },
    ]);
    let tests = json!([
        test(json!({}), small()),
        test(json!({}), second),
        test(json!({ "gpus": 2 }), small())
    ]);
    let (project, ran, suites) = import(tests, "");
    assert_eq!(
        columns(suites["t"]["case"].as_array().unwrap(), &["name"]),
        json!([["random"], ["kept"]])
    );
    for named in [
        "`enabled`",
        "`openai-embeddings`",
        "`sharegpt`",
        "`frobnicate`",
        "`extra_body.gone`",
        "`gpus`",
        "another server",
    ] {
        assert!(ran.stderr.contains(named), "{named} is not in {}", ran.stderr);
    }
    project.run("plan --suite t-2").exits(0);
    let foreign = json!([test(json!({}), json!([{ "backend": "openai-embeddings" }]))]);
    import(foreign, "").1.says("does not speak").says("nothing in the file");
}

/// Runs the imported suite on the simulator, and returns the stage config that it was given.
fn served_config(project: &Project) -> Value {
    project.edit("perf-gate.toml", "model = \"m\"", "model = \"m\"\nsimulated = true");
    project.run("--out out").exits(3);
    serde_yaml::from_str(&project.read("out/stage-config.yaml")).unwrap()
}

#[test]
fn edits_apply_by_stage_id_in_both_schemas() {
    for list in ["stage_args", "stages"] {
        let server = json!({
            "stage_config_name": "s.yaml",
            "delete": { list: { "2": ["default_sampling_params.seed"] } },
            "update": { "async_chunk": true, list: { "0": { "default_sampling_params.stop_token_ids.1": 9 } } },
        });
        let (project, ran, _) = import(json!([test(server, small())]), "");
        ran.says("stage-configs/s.yaml");
        let stage = |id| json!({ "stage_id": id, "default_sampling_params": { "seed": 1, "stop_token_ids": [5, 6] } });
        let file = json!({ "async_chunk": false, list: [stage(2), stage(0), stage(1)] });
        project.write("stage-configs/s.yaml", file.to_string());
        let served = served_config(&project);
        assert_eq!(served["async_chunk"], true);
        let expected = json!([
            [{ "seed": 1, "stop_token_ids": [5, 9] }],
            [{ "seed": 1, "stop_token_ids": [5, 6] }],
            [{ "stop_token_ids": [5, 6] }],
        ]);
        assert_eq!(
            columns(served[list].as_array().unwrap(), &["default_sampling_params"]),
            expected
        );
    }
}

#[test]
fn an_inline_config_needs_no_file_and_yields_to_the_flag() {
    let stages =
        json!([{ "stage_id": 0, "max_num_seqs": 7 }, { "stage_id": 1 }, { "stage_id": 2 }]);
    let inline = json!({ "type": "yaml", "content": { "stages": stages } });
    let server = json!({ "serve_args": { "deploy-config-inline": inline } });
    let (project, ..) = import(json!([test(server, small())]), "");
    assert_eq!(served_config(&project)["stages"], stages);
    project.write("other.yaml", "stages: [{stage_id: 0, max_num_seqs: 4321}]");
    project.run("plan --stage-config other.yaml").exits(0).says("4321");
}

#[test]
fn an_edit_that_cannot_apply_is_named() {
    for (keys, status, says) in [
        ("stage_update = { async_chunk = true }", 2, "set `stage_config`"),
        (
            "stage_config = 's.yaml'\nstage_update = { 'stages.3.seed' = 1 }",
            2,
            "no stage or item `3`",
        ),
        (
            "stage_config = 's.yaml'\nstage_update = { 'stages.0.stage_id.x' = 1 }",
            2,
            "shorten the path",
        ),
        ("stage_config = 's.yaml'\nstage_delete = ['stages.0.env']", 0, "has no `stages.0.env`"),
        ("stage_config = 's.yaml'\ninline_stage_config = {}", 2, "keep one"),
    ] {
        let suite = sim_suite("", "backend = 'openai'\nconcurrency = 1\nrequests = 1");
        let project = Project::new(&suite.replace("model = 'm'", &format!("model = 'm'\n{keys}")));
        project.write("s.yaml", "stages: [{stage_id: 0}]");
        project.run("plan").exits(status).says(says);
    }
}

#[test]
fn a_bad_file_gets_its_place_and_fix() {
    let with = |benchmark: Value| json!([test(json!({}), json!([benchmark]))]).to_string();
    for (text, place, fix) in [
        ("[\n{\"a\": 1,\n}]".to_owned(), "m.json:3:1", "trailing comma; remove it"),
        ("[\n{".to_owned(), "m.json:2:", "cut short"),
        ("{}".to_owned(), "m.json:1", "an array of objects"),
        ("[{}]".to_owned(), "entry 1", "add its `test_name`"),
        (
            with(json!({ "num_prompts": [1, 2], "max_concurrency": [1, 2, 3] })),
            "`test_t` benchmark 1",
            "they pair up",
        ),
        (with(json!({ "num_prompts": [] })), "m.json", "a number above 0"),
    ] {
        let project = Project::empty();
        project.write("m.json", text);
        assert_eq!(project.run("import m.json").exits(2).says(place).says(fix).stdout, "");
    }
}

/// Imports from a checkout in upstream's layout, and saves the output at its top.
fn import_in_checkout(server: Value, benchmarks: Value) -> (Project, Ran, Value) {
    let project = Project::empty();
    for file in
        ["vllm_omni/deploy/a.yaml", "tests/dfx/perf/stage_configs/b.yaml", "examples/t.jinja"]
    {
        project.write(file, "stages:\n  - stage_id: 0\n");
    }
    project.seed_tts("benchmarks/data/en", 9);
    project.write("tests/dfx/perf/tests/m.json", json!([test(server, benchmarks)]).to_string());
    // From below the top, so that the working directory cannot be what makes it right.
    let ran =
        Ran::of(project.command("import perf/tests/m.json").current_dir(project.path("tests/dfx")))
            .exits(0);
    project.write("perf-gate.toml", &ran.stdout);
    let suite = toml::from_str::<Value>(&ran.stdout).unwrap()["suite"]["t"].clone();
    (project, ran, suite)
}

#[test]
fn paths_work_from_the_top_of_the_checkout_and_need_no_warning() {
    let benchmark = json!([{
        "backend": "openai-audio-speech", "dataset_name": "seed-tts", "num_prompts": 2,
        "max_concurrency": 1, "dataset_path": "../benchmarks/data", "hf_output_len": 64,
    }]);
    for (server, path) in [
        (
            json!({ "serve_args": { "deploy-config": "../vllm_omni/deploy/a.yaml" } }),
            "vllm_omni/deploy/a.yaml",
        ),
        (
            json!({ "extra_cli_args": ["--deploy-config=vllm_omni/deploy/a.yaml"] }),
            "vllm_omni/deploy/a.yaml",
        ),
        (json!({ "stage_config_name": "b.yaml" }), "tests/dfx/perf/stage_configs/b.yaml"),
    ] {
        let (project, ran, suite) = import_in_checkout(server, benchmark.clone());
        ran.never_says("warning");
        assert_eq!(suite["stage_config"], path);
        assert_eq!(suite["case"][0]["extra_body"]["max_new_tokens"], 64);
        project.run("plan").exits(0);
    }
    let template = json!({ "serve_args": { "chat-template": "../examples/t.jinja" } });
    assert_eq!(import_in_checkout(template, small()).2["extra_args"][1], "examples/t.jinja");
    let missing = json!({ "serve_args": { "deploy-config": "../vllm_omni/deploy/gone.yaml" } });
    let (_, ran, suite) = import_in_checkout(missing, small());
    ran.says("suite `t` does not plan here yet").says("gone.yaml");
    assert_eq!(suite["stage_config"], "vllm_omni/deploy/gone.yaml");
}

#[test]
fn an_imported_suite_runs_on_the_simulator_without_the_real_servers_flags() {
    for use_omni in [true, false] {
        let flags = [
            "--trust-remote-code",
            "-tp",
            "2",
            "--deploy-config",
            "a.yaml",
            "--usp=2",
            "--seed",
            "7",
        ];
        let server = json!({ "use_omni": use_omni, "extra_cli_args": flags });
        let (project, ..) = import(json!([test(server, small())]), "");
        project.edit("perf-gate.toml", "[suite.t]\n", "[suite.t]\nsimulated = true\n");
        let ran = project.run("--out out").exits(3);
        ran.says("is not given --trust-remote-code, -tp, --deploy-config, --usp,");
        assert!(
            project.json("out/manifest.json")["setup"]["command"]
                .as_str()
                .unwrap()
                .ends_with("--seed 7")
        );
        project.edit("perf-gate.toml", "--seed", "--noize");
        project.run("").exits(4).says("unexpected argument");
    }
}

#[test]
#[ignore = "needs the third-party samples that PERF_GATE_SAMPLES names"]
fn every_sample_matrix_imports_and_plans_on_samples() {
    let samples = samples("upstream-samples");
    let mut planned = 0;
    for file in std::fs::read_dir(samples.join("matrices")).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let (project, ran, suites) = import(serde_json::from_str(&text).unwrap(), "");
        ran.never_says("would refuse").never_says("does not speak");
        let suites = suites.as_object().unwrap();
        // `plan` only has it write a file.
        crate::server::fixture::write_program(
            &project,
            "bin/ffmpeg",
            "for last; do :; done; echo video > $last",
        );
        for suite in suites.values() {
            supply_files(&project, suite, &samples);
        }
        for name in suites.keys() {
            project.run(&format!("plan --suite {name}")).exits(0).never_says("`stage_delete`");
            planned += 1;
        }
    }
    assert!(planned > 20, "only {planned} suites");
}

/// The samples have the legacy config that their matrices edit; one with as many stages does for the rest.
pub fn supply_files(project: &Project, suite: &Value, samples: &std::path::Path) {
    if let Some(path) = suite["stage_config"].as_str() {
        let sample = match path.rsplit('/').next().unwrap() {
            "qwen3_omni.yaml" => "v0.18.0/qwen3_omni.yaml",
            "minicpmo_4_5.yaml" => "v0.30.0/qwen3_omni_moe.yaml",
            "qwen3_omni_duplex.yaml" => "v0.30.0/qwen3_omni_duplex.yaml",
            _ => "v0.30.0/qwen3_tts.yaml",
        };
        let read = |name| std::fs::read(samples.join("stage-configs").join(name)).unwrap();
        project.write(path, read(sample));
        project.write("vllm_omni/deploy/qwen3_omni_moe.yaml", read("v0.30.0/qwen3_omni_moe.yaml"));
    }
    let cases = suite["case"].as_array().unwrap();
    for folder in cases.iter().filter_map(|case| case["dataset_path"].as_str()) {
        project
            .write(&format!("{folder}/en/meta.lst"), "a|Hello.|a.wav|Good morning.|A calm voice\n");
        project.write(&format!("{folder}/en/a.wav"), buzz());
    }
}

/// A tenth of a second at 16 kHz, as a WAV file.
fn buzz() -> Vec<u8> {
    let header = b"RIFF\xa4\x0c\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data\x80\x0c\0\0";
    header.iter().copied().chain((0..3200).map(|at| (at % 64) as u8)).collect()
}
