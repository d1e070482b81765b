//! Files in; the resolved config, its warnings or its error out.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::*;

/// Loads the first file. Messages lose the scratch folder's name.
fn load_files(files: &[(&str, &str)], tuning: &Tuning) -> Result<StageConfig, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let shorten = |text: &String| text.replace(&format!("{}/", folder.path().display()), "");
    let loaded = load(&folder.path().join(files[0].0), tuning);
    let mut config = loaded.map_err(|error| shorten(&format!("{error:#}")))?;
    config.warnings = config.warnings.iter().map(shorten).collect();
    Ok(config)
}

fn load_text(text: &str) -> Result<StageConfig, String> {
    load_files(&[("a.yaml", text)], &Tuning::default())
}

/// A file whose only stage has `settings`, from line 3 on.
fn one_stage(settings: &str) -> String {
    format!("stages:\n  - stage_id: 0\n    {}\n", settings.replace('\n', "\n    "))
}

fn overriding(overrides: serde_json::Value) -> Tuning {
    Tuning { overrides: overrides.as_object().unwrap().clone(), ..Tuning::default() }
}

#[track_caller]
fn assert_starts(message: &str, expected: &str) {
    assert!(message.starts_with(expected), "expected: {expected}\n     got: {message}");
}

const PARENT: &str = "\
connectors:
  shm: {name: Shm, extra: {codec_chunk_frames: 25, initial_codec_chunk_frames: 1}}
stages:
  - {stage_id: 1, runtime: {devices: 1}, engine_args: {max_num_seqs: 8}}
  - stage_id: 0
    env: {A: a}
    max_num_seqs: 64
    hf_overrides: {a: 1}
    default_sampling_params: {top_k: 50, seed: 1}
platforms:
  rocm:
    model_runner: v1
    stages: [{stage_id: 0, max_num_seqs: 2, env: {B: b}}]
";

const CHILD: &str = "\
base_config: base/parent.yaml
connectors: {shm: {extra: {codec_chunk_frames: 5, codec_chunk_ramp: [2, 4]}}}
stages:
  - {stage_id: 0, max_num_seqs: 32, hf_overrides: {b: 2}, default_sampling_params: {seed: 2}}
  - {stage_id: 1, max_num_seqs: 99}
platforms: {rocm: {stages: [{stage_id: 0, enforce_eager: true}]}}
";

fn family(tuning: &Tuning) -> Result<StageConfig, String> {
    load_files(&[("child.yaml", CHILD), ("base/parent.yaml", PARENT)], tuning)
}

#[test]
fn a_child_merges_over_its_parent_by_the_servers_rules() {
    let config = family(&Tuning::default()).unwrap();
    let expected = r#"connectors:
  shm:
    extra:
      codec_chunk_frames: 5
      codec_chunk_ramp: [2, 4]
      initial_codec_chunk_frames: 1
    name: Shm
stages:
  - stage_id: 0
    default_sampling_params:
      seed: 2
      top_k: 50
    env:
      A: a
    hf_overrides:
      b: 2
    max_num_seqs: 32
  - stage_id: 1
    devices: 1
    max_num_seqs: 8
"#;
    assert_eq!(config.resolved, expected);
    assert_eq!((config.schema.flag(), config.async_chunk), (Some("--deploy-config"), true));
    let chunks = CodecChunks { initial_frames: Some(1), frames: Some(5), ramp: vec![2, 4] };
    assert_eq!(config.codec_chunks, chunks);
    assert_eq!(config.stages[1].devices, [1]);
}

#[test]
fn the_platform_beats_the_child_and_the_suite_beats_both() {
    let rocm = family(&Tuning { platform: Platform::Rocm, ..Tuning::default() }).unwrap();
    assert_eq!((rocm.stages[0].max_num_seqs, rocm.stages[0].enforce_eager), (Some(2), true));
    assert!(rocm.resolved.contains("A: a\n      B: b\n"));
    assert!(rocm.resolved.contains("model_runner: v1"));

    let overrides = overriding(json!({
        "0": {"max_num_seqs": 3, "hf_overrides": {"c": "on"}, "enforce_eager": null},
        "1": {"max_num_seqs": 4},
    }));
    let tuned = Tuning { platform: Platform::Rocm, async_chunk: Some(false), ..overrides };
    let tuned = family(&tuned).unwrap();
    assert_eq!(Vec::from_iter(tuned.stages.iter().filter_map(|it| it.max_num_seqs)), [3, 4]);
    assert!(tuned.stages[0].enforce_eager && !tuned.async_chunk);
    assert!(tuned.resolved.contains("b: 2\n      c: \"on\"\n"));
}

#[test]
fn overrides_reach_the_sections_of_a_legacy_file() {
    let file = "stage_args:\n  - stage_id: 0\n    runtime: {devices: '0', max_batch_size: 4}\n    \
                engine_args: {model_stage: talker}\n";
    let plain = load_text(file).unwrap();
    assert_eq!((plain.schema.flag(), plain.async_chunk), (Some("--stage-configs-path"), false));
    assert_eq!(plain.stages[0].name.as_deref(), Some("talker"));
    assert_eq!(plain.stages[0].max_num_seqs, Some(4));

    let settings = json!({"devices": "1", "max_num_seqs": 8, "final_output": true});
    let tuned = load_files(&[("a.yaml", file)], &overriding(json!({"0": settings}))).unwrap();
    let expected = r#"stage_args:
  - stage_id: 0
    engine_args:
      max_num_seqs: 8
      model_stage: talker
    final_output: true
    runtime:
      devices: "1"
      max_batch_size: 8
"#;
    assert_eq!(tuned.resolved, expected);
}

#[test]
fn the_bundled_config_is_described_by_its_overrides() {
    let config = bundled(&overriding(json!({"10": {"devices": "2"}, "2": {}}))).unwrap();
    assert_eq!(config.schema.flag(), None);
    assert_eq!(config.resolved, "stages:\n  - stage_id: 2\n  - stage_id: 10\n    devices: \"2\"\n");
    for (overrides, expected) in [
        (json!({"talker": {}}), "stage overrides: `talker` is not a stage id"),
        (json!({"0": 8}), "overrides of stage 0: expected a table"),
        (json!({"0": {"stage_id": 1}}), "overrides of stage 0: `stage_id` cannot change"),
        (json!({"1": {"max_num_seqs": "8"}}), "overrides of stage 1: `max_num_seqs` is \"8\""),
    ] {
        assert_starts(&bundled(&overriding(overrides)).unwrap_err().to_string(), expected);
    }
}

#[test]
fn overrides_that_the_servers_flag_cannot_carry_are_named() {
    let settings = json!({"0": {
        "default_sampling_params": {"seed": 42}, "subtalker_sampling_params": {"top_k": 1},
        "engine_args": {"max_num_seqs": 8}, "devices": "1", "env": {"A": "a"},
    }});
    let tuning = overriding(settings);
    let mut warnings = bundled(&tuning).unwrap().warnings;
    warnings.sort();
    let [ignored, refused] = &warnings[..] else { panic!("{warnings:?}") };
    assert_starts(ignored, "overrides of stage 0: vLLM-Omni ignores `default_sampling_params`");
    assert_starts(refused, "overrides of stage 0: vLLM-Omni refuses `engine_args`");
    assert!(load_files(&[("a.yaml", PARENT)], &tuning).unwrap().warnings.is_empty());
}

#[test]
fn a_platform_sets_mps_and_takes_stages_back_to_the_first_runner() {
    let file = one_stage("model_runner: v2")
        + "platforms: {cuda: {cuda_mps: true}, npu: {model_runner: v1}}";
    let on = |platform| load_files(&[("a.yaml", &file)], &Tuning { platform, ..Tuning::default() });
    let cuda = on(Platform::Cuda).unwrap().resolved;
    assert!(cuda.contains("cuda_mps: true") && cuda.contains("model_runner: v2"), "{cuda}");
    assert!(!on(Platform::Npu).unwrap().resolved.contains("v2"));
    assert_starts(&on(Platform::Xpu).unwrap_err(), "a.yaml:3: `model_runner` v2 does not run");
    assert!(load_text(&one_stage("model_runner: null")).is_ok());
}

#[test]
fn caches_merge_extras_beat_fields_and_a_ramp_may_be_text() {
    let stage = one_stage("lora_scale: 1\nengine_extras: {lora_scale: 2}");
    let parent = format!("speech_cache: {{a: 1, b: 1}}\n{stage}");
    let child = "base_config: b.yaml\nspeech_cache: {b: 2}\n\
                 connectors: {shm: {extra: {codec_chunk_ramp: '6, 8,12'}}}";
    let config = load_files(&[("a.yaml", child), ("b.yaml", &parent)], &Tuning::default()).unwrap();
    assert!(config.resolved.contains("speech_cache:\n  a: 1\n  b: 2\n"), "{}", config.resolved);
    assert!(config.resolved.contains("lora_scale: 2"));
    assert_eq!(config.codec_chunks.ramp, [6, 8, 12]);
    assert!(load_text("connectors: {shm: {extra: {codec_chunk_ramp: '6,0'}}}").is_err());
}

#[test]
fn scalars_keep_their_yaml_1_1_meaning() {
    for (written, resolved) in [
        ("on", "true"),
        ("No", "false"),
        ("'on'", "\"on\""),
        ("!!str no", "\"no\""),
        ("0,1", "\"0,1\""),
        ("1e-5", "1.0e-5"),
        ("1e30", "1.0e+30"),
        ("'1e5'", "\"1e5\""),
        ("-.inf", "-.inf"),
        ("32_768", "32768"),
        ("010", "8"),
        ("1:30", "90"),
        ("127.0.0.1", "\"127.0.0.1\""),
        ("~", "null"),
        (r#""é\n\"\N""#, r#""é\n\"\u0085""#),
        (
            "[[], {}, [{1: a, '1': b}]]",
            "\n      - []\n      - {}\n      - - \"1\": b\n          1: a",
        ),
        ("${oc.env:HOME,/root}", "\"${oc.env:HOME,/root}\""),
        ("${stages[0].stage_id}", "0"),
        ("s${.stage_id}-${oc.env:A}", "\"s0-${oc.env:A}\""),
        (r"\${literal}", r#""\\${literal}""#),
    ] {
        let first = load_text(&one_stage(&format!("x: {written}"))).unwrap().resolved;
        let value = first.split_once("x:").unwrap().1;
        assert_eq!(value.trim(), resolved.trim(), "{written}");
        assert_eq!(load_text(&first).unwrap().resolved, first, "{written}");
    }
}

#[test]
fn layout_does_not_change_the_resolved_config() {
    let plain = load_text(PARENT).unwrap().resolved;
    for variant in
        [format!("\u{feff}{PARENT}"), format!("# Note.\n---\n{PARENT}").replace('\n', "\r\n")]
    {
        assert_eq!(load_text(&variant).unwrap().resolved, plain);
    }
    let chained = "stages:\n  - &a {stage_id: 0, max_num_seqs: 4}\n  - &b {<<: *a, stage_id: 1}\n  \
                   - {<<: *b, stage_id: 2}\n";
    assert_eq!(load_text(chained).unwrap().stages[2].max_num_seqs, Some(4));
}

#[test]
fn a_pattern_of_devices_is_repeated_for_each_replica() {
    let devices = |settings| load_text(&one_stage(settings)).unwrap().stages.remove(0).devices;
    assert_eq!(devices("devices: 0,1\nnum_replicas: 2\ntensor_parallel_size: 2"), [0, 1, 2, 3]);
    assert_eq!(devices("devices: 1,2\nnum_replicas: 2"), [1, 2]);
}

#[test]
fn a_mistake_in_a_stage_names_its_line_and_key() {
    for (settings, expected) in [
        ("max_num_seqs: many", "a.yaml:3: `max_num_seqs` is many; write a whole number"),
        ("max_num_seqs: 0", "a.yaml:3: `max_num_seqs` is 0"),
        ("gpu_memory_utilization: 7", "a.yaml:3: `gpu_memory_utilization` is 7; write a fraction"),
        ("gpu_memory_utilization: .nan", "a.yaml:3: `gpu_memory_utilization` is .nan"),
        ("enforce_eager: 'false'", "a.yaml:3: `enforce_eager` is \"false\"; write true or false"),
        ("devices: [0, 1]", "a.yaml:3: `devices` is [0, 1]; write device indices in quotes"),
        ("engine_args:\n  max_model_len: 1.5", "a.yaml:4: `max_model_len` is 1.5"),
        ("default_sampling_params:\n  top_p: high", "a.yaml:4: `top_p` is high"),
        ("max_num_seqs: 9\nmax_num_batched_tokens: 8", "a.yaml:3: stage 0 has `max_num_seqs` 9"),
        ("devices: 0\ntensor_parallel_size: 2", "a.yaml:4: stage 0 has `tensor_parallel_size` 2"),
        ("devices: 1\nnum_replicas: 2", "a.yaml:4: stage 0 has `num_replicas` 2"),
        ("x: ${GPUS}", "a.yaml:3: `x` refers to `${GPUS}`, which is not in this file"),
        ("x: ${.x}", "a.yaml:3: `x` refers to `${.x}`, which never ends"),
    ] {
        assert_starts(&load_text(&one_stage(settings)).unwrap_err(), expected);
    }
}

#[test]
fn references_cannot_make_more_than_memory_holds() {
    let quoting = (1..30).map(|n| format!("a{n}: ['x${{a{}}}']\n", n - 1));
    let quoting = format!("a: x${{a29}}\na0: '\"'\n{}", String::from_iter(quoting));
    let keys = format!("a: {{{}: 1}}\nb: [{}]", "k".repeat(1000), "'${a}', ".repeat(2000));
    for text in [quoting, keys] {
        assert!(load_text(&text).unwrap_err().contains("which never ends"));
    }
}

#[test]
fn a_resolved_config_reads_back_whatever_its_values() {
    for value in [r#""\uFFFE\uFFFF""#, "-9_223372036854775809"] {
        let resolved = load_text(&one_stage(&format!("x: {value}"))).unwrap().resolved;
        assert_eq!(load_text(&resolved).unwrap().resolved, resolved);
    }
}

#[test]
fn a_malformed_file_is_refused() {
    for (text, expected) in [
        ("", "a.yaml:1: this is not a stage config"),
        ("name: ci\n", "a.yaml:1: this is not a stage config"),
        ("stages:\n\t- stage_id: 0\n", "a.yaml:2: invalid YAML"),
        ("stages: 3\n", "a.yaml:1: `stages` is 3; write a list"),
        ("async_chunk:\n", "a.yaml:1: `async_chunk` has no value"),
        ("model_runner: v3\n", "a.yaml:1: `model_runner` is v3; write v1 or v2"),
        ("stages:\n- devices: 0\n", "a.yaml:2: entry 1 of `stages` has no `stage_id`"),
        (
            "stages:\n- stage_id: 0\n- stage_id: 0\n",
            "a.yaml:3: `stage_id` 0 is already used at a.yaml:2",
        ),
        ("stage_args: []\nstages: []\n", "a.yaml:2: `stages` belongs to the deploy schema"),
        ("\nbase_config: gone.yaml\n", "a.yaml:2: `base_config` names gone.yaml: No such file"),
        ("platforms:\n  npu:\n    stages: [{stage_id: 0, devices: x}]", "a.yaml:3: `devices` is x"),
    ] {
        assert_starts(&load_text(text).unwrap_err(), expected);
    }
    let twice = load_text(&one_stage("dtype: a\ndtype: b")).unwrap_err();
    assert!(twice.contains("`dtype` is set at both a.yaml:3 and a.yaml:4"), "{twice}");
    let absent = family(&overriding(json!({"2": {}}))).unwrap_err();
    assert_starts(&absent, "child.yaml: the suite overrides stage 2, but this file's stages are");
}

#[test]
fn an_error_in_a_chain_names_the_file_that_has_it() {
    let error = |parent: &str| {
        let files = [("a.yaml", "base_config: b.yaml\n"), ("b.yaml", parent)];
        load_files(&files, &Tuning { platform: Platform::Npu, ..Tuning::default() }).unwrap_err()
    };
    assert_starts(&error(&one_stage("max_num_seqs: -1")), "b.yaml:3: `max_num_seqs` is -1");
    assert_starts(&error("\nmodel_runner: v2"), "b.yaml:2: `model_runner` v2 does not run on npu");
    let cycle = "b.yaml:1: `base_config` makes a cycle (a.yaml -> b.yaml -> a.yaml)";
    assert_starts(&error("base_config: ./a.yaml"), cycle);
}

#[test]
fn likely_mistakes_are_warnings() {
    let shared = "stages:\n- {stage_id: 0, devices: '0', gpu_memory_utilization: 0.9}\n\
                  - {stage_id: 1, devices: '0', gpu_memory_utilization: 0.2}\n";
    let stage = one_stage("dtype: half");
    for (text, expected) in [
        (
            one_stage("max_num_seq: 1"),
            "a.yaml:3: unknown key `max_num_seq`; did you mean `max_num_seqs`?",
        ),
        (one_stage("devices: ${oc.env:GPUS}"), "a.yaml:3: only the server can work out `devices`"),
        (format!("asnyc_chunk: false\n{stage}"), "a.yaml:1: unknown key `asnyc_chunk`"),
        (format!("max_num_seqs: 1\n{stage}"), "a.yaml:1: `max_num_seqs` has no effect here"),
        (format!("platforms: {{rcom: {{}}}}\n{stage}"), "a.yaml:1: `rcom` is not a platform"),
        (shared.to_owned(), "device 0 is over-committed: `gpu_memory_utilization` adds up to 1.10"),
        ("async_chunk: true".to_owned(), "a.yaml: there are no `stages`"),
    ] {
        let warnings = load_text(&text).unwrap().warnings;
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert_starts(&warnings[0], expected);
    }
    let sound = "next_years_setting: 1\nkv_cache_memory_bytes: 34359738368\nn: 1\nx: ${.n}";
    assert!(load_text(&one_stage(sound)).unwrap().warnings.is_empty());
}

fn yaml_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { yaml_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|it| it == "yaml")).collect()
}

/// Every file loads without a warning on every platform, and so does its resolved form, unchanged.
fn assert_all_load(folder: &Path) {
    let files = yaml_files(folder);
    assert!(!files.is_empty());
    for (path, platform) in files.iter().flat_map(|path| Platform::ALL.map(|each| (path, each))) {
        let config = load(path, &Tuning { platform, ..Tuning::default() }).unwrap();
        assert!(config.warnings.is_empty(), "{platform:?}: {:?}", config.warnings);
        let again = load_text(&config.resolved).unwrap();
        assert_eq!((again.resolved, again.stages), (config.resolved, config.stages));
    }
}

#[test]
fn our_own_configs_load() {
    assert_all_load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/stage-configs"));
}

#[test]
#[ignore = "needs the third-party samples that PERF_GATE_SAMPLES names"]
fn upstreams_configs_load_on_samples() {
    let samples = std::env::var_os("PERF_GATE_SAMPLES").unwrap();
    assert_all_load(&Path::new(&samples).join("upstream-samples/stage-configs"));
}

#[test]
fn a_diff_names_the_stage_that_changed() {
    let old = family(&Tuning::default()).unwrap().resolved;
    let new = family(&overriding(json!({"0": {"max_num_seqs": 1}}))).unwrap().resolved;
    assert_starts(&diff(&old, &new).unwrap(), "@@ -15,5 +15,5 @@ stage 0\n");
    assert_eq!(diff(&old, &old), None);
}
