//! Configs in; what they keep, their workloads and their prompts out.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{PromptContext, open, plan};
use crate::config::{Config, Plan, Selection};
use crate::record::Phase;

#[test]
fn prompts_are_fitted_to_a_tokenizer_that_splits_words() {
    let text = "format = 1\n[suite.s]\nmodel = 'm'\n[[suite.s.case]]\nname = 'c'\n\
                backend = 'openai-chat'\nconcurrency = 1\nrequests = 30\ninput_tokens = 40\n\
                shared_prefix_tokens = 20";
    let config = Config::parse("perf-gate.toml".as_ref(), text).unwrap();
    let cell = &config.suite(None).unwrap().cells[0];
    let prompts = |count_tokens: &dyn Fn(&str) -> Option<u32>| {
        let around = PromptContext { count_tokens, salt: 0, check_stop: &|| Ok(()) };
        plan(cell, Phase::Measured, 0, &around).unwrap().prompts
    };
    let split = |text: &str| text.split(' ').map(|word| 1 + u32::from(word.len() > 4)).sum();
    let merged = |text: &str| text.split(' ').count().div_ceil(2) as u32;
    for count in [&split as &dyn Fn(&str) -> u32, &merged] {
        let fitted = prompts(&|text| Some(count(text)));
        assert!(fitted.iter().all(|p| count(&p.text) == 60 && p.tokens == Some(60)), "{fitted:?}");
        assert!(fitted.iter().all(|prompt| prompt.text[..50] == fitted[0].text[..50]));
    }
    let unfitted = prompts(&|_| None);
    assert!(unfitted.iter().all(|p| p.text.split(' ').count() == 60 && p.tokens.is_none()));
    // A count that never comes right ends the search, and is recorded as it is.
    assert!(prompts(&|_| Some(1000)).iter().all(|prompt| prompt.tokens == Some(1000)));
}

#[test]
fn a_config_with_every_key_keeps_its_cells_and_their_workloads() {
    let folder = first_config();
    let config = Config::load(&folder.join("perf-gate.toml")).unwrap();
    let suite = config.suite(None).unwrap();
    let mut plan = Plan::new(&config.root, suite, &Selection::default()).unwrap();
    open(&config.root, &mut plan.suite.cells, &Default::default()).unwrap();
    let workloads = plan.suite.cells.iter().map(|cell| {
        let mut identity = cell.workload.identity();
        identity.insert("model".to_owned(), suite.model.clone());
        (cell.id.clone(), json!(identity))
    });
    let frozen = std::fs::read(folder.join("workloads.json")).unwrap();
    assert_eq!(Value::from_iter(workloads), serde_json::from_slice::<Value>(&frozen).unwrap());
    assert_eq!(
        plan.stages.unwrap().resolved,
        "async_chunk: false\ndtype: bfloat16\ntrust_remote_code: true\nstages:\n  \
         - stage_id: 0\n    devices: \"0\"\n    enforce_eager: true\n    \
         max_num_batched_tokens: 32768\n    max_num_seqs: 16\n  \
         - stage_id: 1\n    devices: \"1\"\n    max_num_seqs: 4\n"
    );
    let (speech, media) = (&suite.cells[0], &suite.cells[4]);
    assert_eq!((speech.warmup, speech.timeout.as_secs(), speech.tiers.len()), (5, 90, 3));
    assert_eq!((media.references[0].value, &*media.references[0].source), (90.0, "Made up"));
    let derived = json!([
        {"name": "median_ttft_s", "from": "median_ttft_ms", "scale": 0.001},
        {"name": "words_per_s", "from": "output_throughput", "scale": 0.75},
    ]);
    assert_eq!(json!(media.policy.derived), derived);
}

#[test]
fn a_config_with_every_key_keeps_what_plan_does_not_print() {
    let config = Config::load(&first_config().join("perf-gate.toml")).unwrap();
    assert_eq!(config.baselines, Path::new("stored/baselines"));
    assert_eq!(json!(config.release), json!({"full": ["gpu-a", "gpu-b"], "inline": ["gpu-a"]}));
    let (suite, server) = (&config.suites["full"], &config.suites["full"].server);
    assert_eq!(
        json!([server.stop_command, server.prepare_command, server.identify_command]),
        json!([["stop", "{port}"], ["build", "{checkout}"], ["where"]])
    );
    assert_eq!(
        json!([server.version_command, server.torch_command(), server.api_key_env, server.devices]),
        json!([["{perf_gate}", "--version"], ["torch-version"], "SERVER_KEY", [0, 1]])
    );
    assert_eq!(suite.max_baseline_age.as_secs(), 30 * 24 * 3600);
    let waiver = json!({"cell": "speech/long/c4", "metric": "median_audio_rtf",
        "bound": {"tolerance": 0.15}, "hardware": "gpu-b", "owner": "speech maintainers",
        "reason": "A slower vocoder", "expires": "2027-03-31"});
    assert_eq!(json!(suite.waivers), json!([waiver]));
}

/// As format 1 first stored it.
fn first_config() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/formats/1/config")
}
