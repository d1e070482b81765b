//! Files as people save them: each gives the clean file's result, or a message that names the cause.

use serde_json::{Value, json};

use crate::formats::{BASELINE, REQUESTS, STORED, stored};
use crate::support::{Project, sim_suite};

type Save = fn(&str) -> Vec<u8>;

const SAVED_AS: [(&str, Save); 5] = [
    ("a mark and CRLF", |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into()),
    ("CR", |text| text.replace('\n', "\r").into()),
    ("blank lines", |text| format!("\n\n{text}\n  \n\n").into()),
    ("UTF-16 from PowerShell", powershell),
    ("big-endian UTF-16", |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
];
const SPEECH: &str = "backend = 'openai-audio-speech'\nconcurrency = 1\nrequests = 1\nwarmup = 0";

fn powershell(text: &str) -> Vec<u8> {
    utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes)
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

/// What `outcome` gives for the clean files, having checked that it does for every way to save them.
fn however_saved(project: &Project, files: &[&str], outcome: impl Fn() -> Value) -> Value {
    let texts: Vec<String> = files.iter().map(|file| project.read(file)).collect();
    let clean = outcome();
    for (way, save) in SAVED_AS {
        files.iter().zip(&texts).for_each(|(file, text)| project.write(file, save(text)));
        assert_eq!(outcome(), clean, "saved with {way}");
    }
    clean
}

fn speech_with(keys: &str) -> Project {
    Project::new(&sim_suite("--speed 100", &format!("{SPEECH}\n{keys}")))
}

#[test]
fn a_run_is_the_same_however_its_config_stage_configs_and_datasets_are_saved() {
    let config = "format = 1\n[suite.s]\nmodel = 'm'\nsimulated = true\ndefault_tolerance = 'off'\n\
        stage_config = 'мои настройки/child 1.yaml'\nextra_args = ['--speed', '100']\n\
        [[suite.s.case]]\nname = 'chat'\nbackend = 'openai-chat'\nconcurrency = 1\nrequests = 1\n\
        warmup = 0\noutput_tokens = 2\ndataset_path = '我的 数据/rows.jsonl'\n\
        system_prompt = '''\nGrüße,\n世界'''\ntolerance = { median_ttft_ms = '10.5 %' }\n\
        [[suite.s.case]]\nname = 'speech'\ndataset = 'seed-tts-text'\n\
        dataset_path = '我的 数据/meta.lst'\n";
    let files = [
        ("my project/perf-gate.toml", &*format!("{config}{SPEECH}\n")),
        ("my project/мои настройки/child 1.yaml", "# Café\nbase_config: parent.yaml\n"),
        (
            "my project/мои настройки/parent.yaml",
            "stages:\n  - &first\n    stage_id: 0\n    max_num_seqs: 3\n  - <<: *first\n    stage_id: 1\n  - {<<: *first, stage_id: 2}\n",
        ),
        ("my project/我的 数据/rows.jsonl", "{\"prompt\": \"Привет 👋\"}\n"),
        ("my project/我的 数据/meta.lst", "a|||你好。\n"),
    ];
    let project = Project::empty();
    files.iter().for_each(|(name, text)| project.write(name, text));
    let clean = however_saved(&project, &files.map(|(name, _)| name), || {
        project.run("--config 'my project/perf-gate.toml' --out 'ein Lauf'").exits(3);
        let manifest = project.json("ein Lauf/manifest.json");
        let rule = &project.json("ein Lauf/criteria.json")["policies"]["chat/c1"]["rules"][0];
        json!([manifest["cells"], manifest["setup"]["stage_config"], rule["role"]["tolerance"]])
    });
    assert_eq!(clean[0][0]["workload"]["system_prompt"], r#""Grüße,\n世界""#);
    let stage = |id| format!("  - stage_id: {id}\n    max_num_seqs: 3\n");
    let stages = format!("stages:\n{}", [0, 1, 2].map(stage).concat());
    assert_eq!((&clean[1], &clean[2]), (&json!(stages), &json!(0.105)));
}

#[test]
fn the_server_gets_a_copy_of_a_stage_config_that_it_could_not_read() {
    let project = speech_with("");
    project.write("child.yaml", "base_config: parent.yaml\n");
    project.write("parent.yaml", "\u{feff}stages: [{stage_id: 0}]\r\n");
    project.run("plan --stage-config child.yaml").exits(0).never_says("RUN_FOLDER");
    project.write("parent.yaml", powershell("stages: [{stage_id: 0}]\n"));
    project.run("plan --stage-config child.yaml").exits(0).says("RUN_FOLDER/stage-config.yaml");
    project.edit(
        "perf-gate.toml",
        "simulated = true",
        "command = ['serve', '{port}', 'child.yaml']\nstage_config = 'child.yaml'",
    );
    project.run("plan").exits(2).says("would never see child.yaml").says("as UTF-8");
}

#[test]
fn a_verdict_is_the_same_however_the_baseline_and_the_run_are_saved() {
    let project = stored();
    let clean = however_saved(&project, &STORED, || {
        project.run("check run --out out").exits(1);
        let diff = project.json("out/verdict.json")["stage_config_diff"].take();
        json!([diff, project.requests("out").len(), project.run("report run").exits(0).stdout])
    });
    let changed = clean[0].as_str().unwrap().lines().filter(|line| line.starts_with("+ "));
    assert_eq!(Vec::from_iter(changed), ["+      initial_codec_chunk_frames: 25"]);
    assert_eq!(clean[1], 8);
}

#[test]
fn files_from_another_revision_are_read_like_those_of_the_checkout() {
    let project = stored();
    let config = sim_suite("", SPEECH).replace("suite.s", "suite.demo");
    project.write("perf-gate.toml", powershell(&config));
    project.write(BASELINE, powershell(&project.read(BASELINE)));
    project.commit("saved on Windows");
    let ran = project.run("check run --baseline-ref HEAD --out out").exits(1);
    ran.says("Verdict: regressed").never_says("itself changes");
}

#[test]
fn a_sign_off_has_the_same_digests_however_the_files_are_saved() {
    let project = stored();
    let config = sim_suite("", SPEECH).replace("suite.s", "suite.demo");
    project.write("perf-gate.toml", &config);
    let digests = || {
        project.run("sign-off run --version 1.0.0 --out out").exits(1);
        let record = project.json("out/sign-off.json");
        json!([record["config"]["sha256"], record["entries"][0]["judged"]])
    };
    let clean = digests();
    assert_eq!(clean[0], crate::support::sha256(config));
    assert_eq!(clean[1].as_array().unwrap().len(), 2);
    for file in ["perf-gate.toml", BASELINE, "run/manifest.json"] {
        project.write(file, powershell(&project.read(file)));
    }
    assert_eq!(digests(), clean);
}

#[test]
fn upstreams_results_and_matrices_are_the_same_however_they_are_saved() {
    let project = Project::empty();
    let result = json!({"date": "20260101-120000", "backend": "openai-chat", "model_id": "模型",
        "simulated": true, "num_prompts": 4, "completed": 4, "max_concurrency": 1,
        "median_ttft_ms": 12.5, "total_output_tokens": 40});
    project.write("a result.json", format!("{result:#}\n"));
    let stages = "async_chunk: off\nstages:\n- &first {stage_id: 0, max_num_batched_tokens: 32_768}\n- {<<: *first, stage_id: 1}";
    let matrix = json!([{"test_name": "test_a",
        "server_params": {"model": "m", "serve_args": {"deploy-config-inline": stages}},
        "benchmark_params": [{"backend": "openai-chat", "dataset_name": "random", "num_prompts": 4, "max_concurrency": 1}]}]);
    project.write("matrix.json", format!("{matrix:#}\n"));
    let clean = however_saved(&project, &["a result.json", "matrix.json"], || {
        project.run("check 'a result.json' --out out").exits(3);
        let suites: toml::Table =
            project.run("import matrix.json").exits(0).stdout.parse().unwrap();
        let manifest = project.json("out/manifest.json");
        json!([manifest["job"], project.value("out", "median_ttft_ms"), suites["suite"]["a"]])
    });
    assert_eq!(clean[1], 12.5);
    let stage = |id| json!({"stage_id": id, "max_num_batched_tokens": 32_768});
    let stages = json!({"async_chunk": false, "stages": [stage(0), stage(1)]});
    assert_eq!(clean[2]["inline_stage_config"], stages);
}

#[test]
fn what_is_not_text_is_refused() {
    let readers = [
        ("perf-gate.toml", "plan"),
        ("stage.yaml", "plan --stage-config stage.yaml"),
        ("meta.lst", "plan"),
        (BASELINE, "baseline list"),
        ("result.json", "check result.json"),
        ("matrix.json", "import matrix.json"),
        ("run/verdict.json", "report run"),
    ];
    for (file, command) in readers {
        let project = speech_with("dataset = 'seed-tts-text'\ndataset_path = 'meta.lst'");
        project.write(file, b"a\nb\ncaf\xe9\n");
        let message = format!("{file} is not UTF-8 text; save the file as UTF-8");
        project.run(command).exits(2).says(&message);
    }
    // UTF-16 without its mark is valid UTF-8, and would be spoken.
    let project = speech_with("dataset = 'seed-tts-text'\ndataset_path = 'meta.lst'");
    project.write("meta.lst", "a\0|\0|\0|\0H\0i\0");
    project.run("plan").exits(2).says("meta.lst:1: this line is not UTF-8 text");
}

#[test]
fn a_number_that_could_be_two_is_refused_with_the_cause() {
    let cases = [
        ("default_tolerance = 0.1", "0.1 could be a fraction or a percentage"),
        ("default_tolerance = '10'", "10 could be a fraction or a percentage"),
        ("default_tolerance = '10,5%'", "the comma in 10,5 could mark decimals or thousands"),
        ("default_tolerance = '10％'", "write a tolerance as \"5%\""),
        ("objective = { median_e2el_ms = '< 1,500' }", "the comma in 1,500"),
        ("rate = '0,5'", "expected a number"),
        ("timeout = '5M'", "`5M` could be minutes or months"),
        ("timeout = '1,5m'", "`1,5m` is not a duration"),
        ("timeout\u{a0}= '1m'", "the special space U+00A0"),
    ];
    for (line, cause) in cases {
        speech_with(line).run("plan").exits(2).says("perf-gate.toml:12:").says(cause);
    }
}

#[test]
fn what_would_be_misread_in_a_stage_config_or_a_list_is_refused() {
    let cases = [
        (
            "s.yaml",
            "stages:\n- stage_id: 0\n  gpu_memory_utilization: 0,9\n",
            "s.yaml:3: `gpu_memory_utilization` is \"0,9\"",
        ),
        (
            "s.yaml",
            "stages:\n- stage_id: 0\n\u{a0}\u{a0}max_num_seqs: 2\n",
            "s.yaml:3: this line has the special space U+00A0",
        ),
        (
            "s.yaml",
            "stages:\n- stage_id: 0\n  max_num_seqs:\u{3000}2\n",
            "s.yaml:3: this line has the special space U+3000",
        ),
        ("s.yaml", "# Café\nstages:\n\t- stage_id: 0\n", "s.yaml:3: invalid YAML: a tab; indent"),
        ("meta.lst", "\"a\"|\"\"|\"\"|\"Hello\"\n", "meta.lst:1: every field is in quotes"),
        (
            "meta.lst",
            "ID|prompt text|prompt wav|Text\na|||Hello\n",
            "meta.lst:1: this looks like a header",
        ),
    ];
    for (file, text, cause) in cases {
        let project = speech_with("dataset = 'seed-tts-text'\ndataset_path = 'meta.lst'");
        project.write("s.yaml", "stages: [{stage_id: 0}]");
        project.write(file, text);
        project.run("plan --stage-config s.yaml").exits(2).says(cause);
    }
}

#[test]
fn a_damaged_file_of_requests_is_named() {
    let project = stored();
    project.write(REQUESTS, project.read(REQUESTS) + "{\"format\":1,\"ce");
    let ran = project.run("check run --out out").exits(1);
    ran.says("requests are left out: line 9").says(REQUESTS);
}

#[test]
fn a_waiver_for_hardware_that_nothing_knows_is_pointed_out() {
    let project = stored();
    let waiver = "[[suite.demo.waiver]]\ncell = 'speech/c1'\nmetric = 'median_audio_ttfp_ms'\n\
        bound = '15 %'\nhardware = 'smi'\nowner = 'o'\nreason = 'r'\nexpires = 2999-01-01\n";
    let config = sim_suite("", SPEECH).replace("suite.s", "suite.demo").replace("'c'", "'speech'");
    project.write("perf-gate.toml", config + waiver);
    let hint = "applies only on `smi`, which has no baseline and is not in `[release]`. Did you mean `sim`?";
    project.run("plan").exits(0).says(hint);
    project.run("check run --out out").exits(1);
    assert!(project.json("out/verdict.json")["notes"].to_string().contains(hint));
    project.edit("perf-gate.toml", "2999-01-01", "2999-01-01\n[release]\ndemo = 'smi'");
    project.run("plan").exits(0).never_says("applies only");
}
