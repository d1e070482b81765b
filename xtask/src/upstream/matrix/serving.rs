//! The main dialect, whose keys are the flags of `vllm bench serve --omni`.

use anyhow::Result;
use serde_json::{Map, Value, json};
use toml::Table;

use super::params::Params;
use super::{Case, Setting, Suite};
use crate::config::Backend;
use crate::upstream::goodput_limit;

const SAMPLING: [&str; 7] = [
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "frequency_penalty",
    "presence_penalty",
    "repetition_penalty",
];
const MEDIA: [(&str, &str); 4] = [
    ("random_mm_base_items_per_request", "media_items"),
    ("random_mm_num_mm_items_range_ratio", "media_range_ratio"),
    ("random_mm_limit_mm_per_prompt", "media_limits"),
    ("random_mm_bucket_config", "media_buckets"),
];

/// One case without its load, or none if the gate cannot speak its backend.
pub fn workloads(params: &mut Params, suite: &mut Suite, setting: &Setting) -> Result<Vec<Case>> {
    let endpoint = params.text("endpoint")?.or(setting.endpoint.clone());
    let Some(backend) = backend(params, endpoint.as_deref())? else { return Ok(Vec::new()) };
    let mut keys = Table::from_iter([("backend".to_owned(), backend.name().into())]);
    let endpoint = endpoint.map(|path| format!("/{}", path.trim_start_matches('/')));
    keys.extend(
        endpoint.filter(|path| path != backend.endpoint()).map(|p| ("endpoint".into(), p.into())),
    );
    let dataset = dataset(params, setting, backend, &mut keys)?;
    params.carry(&mut keys, &[("num_warmups", "warmup")]);
    goodput(params, &mut keys);
    session(params, backend, &mut keys);
    let body = body(params, backend, &dataset)?;
    let is_silent =
        backend == Backend::OmniChat && body.get("modalities") == Some(&json!(["text"]));
    let body = Some(body).filter(|body| !body.is_empty());
    let body = body.and_then(|body| params.to_toml("extra_body", body.into()));
    keys.extend(body.map(|body| ("extra_body".to_owned(), body)));
    shared_keys(params, suite);
    params.pass_over(&["percentile_metrics", "metric_percentiles"], "every metric is worked out");
    params.pass_over(
        &["tokenizer", "trust_remote_code"],
        "no tokenizer is loaded, since the server counts the tokens",
    );
    let labels = [params.text("name")?, params.text("task")?, params.text("eval_phase")?];
    let mut name: Vec<String> = labels.into_iter().flatten().collect();
    if name.is_empty() {
        name.extend([dataset].into_iter().chain(is_silent.then(|| "text".to_owned())));
    }
    Ok(vec![Case { name: name.join("-"), keys, ..Case::default() }])
}

fn backend(params: &mut Params, endpoint: Option<&str>) -> Result<Option<Backend>> {
    let by_route = |path: &str| {
        let text = [Backend::Speech, Backend::OmniChat, Backend::Completions];
        Backend::named(path).or(text.into_iter().find(|backend| backend.endpoint() == path))
    };
    let (name, backend) = match (params.text("backend")?, endpoint) {
        (Some(name), _) => (name.clone(), Backend::named(&name)),
        (None, Some(path)) => (path.to_owned(), by_route(path)),
        (None, None) => return Ok(Some(Backend::OmniChat)),
    };
    if backend.is_none() {
        params.note(format!("left out, because the gate does not speak the backend `{name}`"));
    }
    Ok(backend)
}

/// Returns its name.
fn dataset(
    params: &mut Params,
    setting: &Setting,
    backend: Backend,
    keys: &mut Table,
) -> Result<String> {
    let name = params.text("dataset_name")?.unwrap_or_else(|| "random".to_owned());
    let (chats, writes) = (backend.chats(), backend.writes());
    let has_media = name == "random-mm" && chats;
    let is_random = name == "random" || name == "random-mm";
    let ours = if is_random && !has_media { "random" } else { &name };
    keys.insert("dataset".into(), ours.into());
    if ours != name {
        params.note(format!("`random-mm` becomes `random`, without its `random_mm_` keys: the backend `{}` sends no media", backend.name()));
        MEDIA.iter().for_each(|(key, _)| drop(params.take(key)));
    }
    if is_random {
        keys.insert("input_tokens".into(), 1024.into());
        keys.extend(writes.then(|| ("output_tokens".to_owned(), 128.into())));
        params.carry(keys, &[("input_len", "input_tokens"), ("random_input_len", "input_tokens")]);
        params.carry(keys, &[("random_range_ratio", "range_ratio")]);
        params.carry(keys, &[("random_prefix_len", "shared_prefix_tokens")]);
        keys.retain(|key, value| key != "shared_prefix_tokens" || value.as_integer() != Some(0));
    } else {
        files(params, setting, backend.takes_system_prompt(), keys)?;
        let longest = if name.starts_with("seed-tts") { 2048 } else { 256 };
        keys.extend(writes.then(|| ("output_tokens".to_owned(), longest.into())));
    }
    if has_media {
        params.carry(keys, &MEDIA);
    }
    let lengths = ["hf_output_len", "output_len", "custom_output_len", "random_output_len"];
    match writes {
        false if limits_speech(backend, &name) => {
            params.pass_over(&lengths[2..], "it is for another dataset")
        }
        true => params.carry(keys, &lengths.map(|key| (key, "output_tokens"))),
        false => params.pass_over(&lengths, "this backend takes no output length"),
    }
    Ok(name)
}

/// Upstream sends the length as `max_new_tokens`.
fn limits_speech(backend: Backend, dataset: &str) -> bool {
    backend == Backend::Speech && dataset.starts_with("seed-tts")
}

fn files(params: &mut Params, setting: &Setting, chats: bool, keys: &mut Table) -> Result<()> {
    let root = params.text("seed_tts_root")?;
    if root.is_some() {
        params.pass_over(&["dataset_path"], "`seed_tts_root` replaces it");
    }
    if let Some(path) = root.or(params.text("dataset_path")?) {
        keys.insert("dataset_path".into(), setting.dataset_path(&path, params).into());
    }
    params.carry(keys, &[("seed_tts_locale", "locale")]);
    if chats {
        params.carry(keys, &[("seed_tts_system_prompt", "system_prompt")]);
    }
    if params.flag("disable_shuffle")? == Some(true) {
        keys.insert("shuffle".into(), false.into());
    }
    params.pass_over(&["no_oversample"], "too few rows go round, and `plan` warns of it");
    Ok(())
}

fn body(params: &mut Params, backend: Backend, dataset: &str) -> Result<Map<String, Value>> {
    let mut body = Map::new();
    if backend.writes() {
        body.extend(SAMPLING.iter().filter_map(|key| Some(((*key).to_owned(), params.take(key)?))));
        // The random datasets always set it.
        if params.flag("ignore_eos")? == Some(true) && !dataset.starts_with("random") {
            body.insert("ignore_eos".to_owned(), true.into());
        }
    }
    if limits_speech(backend, dataset) {
        let limit = params.take("output_len").or(params.take("hf_output_len"));
        body.extend(limit.map(|frames| ("max_new_tokens".to_owned(), frames)));
    }
    params.pass_over(&[&SAMPLING[..], &["ignore_eos"]].concat(), "it is only sent for text");
    body.extend(params.object("extra_body")?);
    Ok(body)
}

fn session(params: &mut Params, backend: Backend, keys: &mut Table) {
    if backend == Backend::RealtimeChat {
        params.take("seed_tts_reference_as_input");
        params.carry(keys, &[("seed_tts_turns_per_session", "turns")]);
    }
    if backend.is_realtime() {
        params.pass_over(
            &["seed_tts_turns_per_session"],
            "each text is a session and a request of its own",
        );
        params.pass_over(
            &["expected_duplex_audio_turns_per_session"],
            "any turn without one spoken answer fails",
        );
    }
}

fn goodput(params: &mut Params, keys: &mut Table) {
    let Some(limits) = params.take("goodput") else { return };
    let listed = limits.as_array().map_or(std::slice::from_ref(&limits), Vec::as_slice);
    let words =
        listed.iter().map(|limit| limit.as_str().unwrap_or("?")).flat_map(str::split_whitespace);
    match words.map(goodput_limit).collect::<Result<Vec<_>>>() {
        Ok(limits) => {
            let limits = limits.into_iter().map(|(name, limit)| (name, limit.into()));
            keys.insert("goodput".into(), Table::from_iter(limits).into());
        }
        Err(error) => params.note(format!("`goodput` is not carried over: {error}")),
    }
}

/// Upstream gives these for each benchmark, and the gate for each suite.
fn shared_keys(params: &mut Params, suite: &mut Suite) {
    let mut own = Table::new();
    params.carry(&mut own, &[("model", "model"), ("seed", "seed")]);
    for (key, value) in own {
        let is_usable = key == "model" || value.as_integer().is_some_and(|seed| seed >= 0);
        if !is_usable || *suite.keys.entry(&key).or_insert(value.clone()) != value {
            params.note(format!(
                "`{key}` {value} is not carried over: a suite has one for all its cases"
            ));
        }
    }
}
