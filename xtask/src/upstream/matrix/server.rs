//! `server_params`, turned into the keys of a suite.

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};
use toml::Table;

use super::checkout::Checkout;
use super::params::Params;
use crate::config::PLAIN_VLLM;

const STAGE_LISTS: [&str; 2] = ["stage_args", "stages"];

pub fn keys(mut params: Params, checkout: &Checkout) -> Result<Table> {
    let mut keys = Table::new();
    let model = params.text("model")?.filter(|model| !model.trim().is_empty());
    keys.insert("model".into(), model.context("add the `model` to `server_params`")?.into());
    let is_omni = params.flag("use_omni")? != Some(false);
    let mut words = serve_args(&mut params, &mut keys)?;
    words.extend(list_of_words(params.take("extra_cli_args"), "extra_cli_args")?);
    if is_omni {
        stage_keys(&mut params, &mut keys, checkout)?;
    } else {
        keys.insert("command".into(), PLAIN_VLLM.to_vec().into());
        keys.insert("version_command".into(), vec!["vllm", "--version"].into());
    }
    let rest = lift_flags(&params, words, is_omni, &mut keys, checkout)?;
    keys.extend((!rest.is_empty()).then(|| ("extra_args".into(), rest.into())));
    if keys.contains_key("inline_stage_config") && keys.remove("stage_config").is_some() {
        params.note("the stage config file is not carried over: the inline one replaces it");
    }
    if keys.contains_key("stage_config") || keys.contains_key("inline_stage_config") {
        edits(&mut params, &mut keys)?;
    }
    params.pass_over(&["update", "delete"], "there is no stage config to edit");
    params.pass_over(&["trust_remote_code"], "upstream's runner ignores it too; see `extra_args`");
    params.carry(&mut keys, &[("env", "env")]);
    params.finish();
    Ok(keys)
}

fn stage_keys(params: &mut Params, keys: &mut Table, checkout: &Checkout) -> Result<()> {
    if let Some(name) = params.text("stage_config_name")? {
        let path = checkout.find_stage_config(&name).unwrap_or_else(|| {
            let path = format!("stage-configs/{name}");
            params
                .note(format!("copy upstream's {name} to {path}, with any `base_config` it names"));
            path
        });
        keys.insert("stage_config".into(), path.into());
    }
    let overrides = params.object("stage_overrides")?;
    add_overrides(params, overrides, keys);
    Ok(())
}

fn add_overrides(params: &Params, overrides: Map<String, Value>, keys: &mut Table) {
    let table = Some(overrides).filter(|overrides| !overrides.is_empty());
    let Some(table) = table.and_then(|t| params.to_toml("stage_overrides", t.into())) else {
        return;
    };
    if keys.insert("stage_overrides".into(), table).is_some() {
        params.note(
            "`stage_overrides` is not carried over: the flag `--stage-overrides` replaces it",
        );
    }
}

/// True is a bare flag, false and null vanish, and an object becomes JSON.
fn serve_args(params: &mut Params, keys: &mut Table) -> Result<Vec<String>> {
    let flags = match params.take("serve_args") {
        Some(Value::Object(flags)) => flags,
        other => return list_of_words(other, "serve_args"),
    };
    let mut words = Vec::new();
    for (name, value) in flags {
        let flag = format!("--{}", name.trim_start_matches('-').replace('_', "-"));
        match value {
            _ if flag == "--deploy-config-inline" => {
                let config = params.to_toml(&name, inline_config(value)?);
                keys.extend(config.map(|config| ("inline_stage_config".into(), config)));
            }
            Value::Bool(false) | Value::Null => {}
            Value::Bool(true) => words.push(flag),
            value => words.extend([flag, word(value)]),
        }
    }
    Ok(words)
}

fn inline_config(mut wrapper: Value) -> Result<Value> {
    let content = wrapper.get_mut("content").map(Value::take).unwrap_or(wrapper);
    let content = match content {
        Value::String(yaml) => {
            crate::config::stage::to_json(&yaml).context("`deploy-config-inline`")?
        }
        other => other,
    };
    Some(content)
        .filter(Value::is_object)
        .context("`deploy-config-inline` needs an object as its `content`")
}

fn list_of_words(list: Option<Value>, key: &str) -> Result<Vec<String>> {
    match list {
        None => Ok(Vec::new()),
        Some(Value::Array(words)) => Ok(words.into_iter().map(word).collect()),
        Some(_) => bail!(r#"`{key}` must be an array, such as ["--trust-remote-code"]"#),
    }
}

fn word(value: Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Flags that the gate sets itself become suite keys. The rest are returned.
fn lift_flags(
    params: &Params,
    words: Vec<String>,
    is_omni: bool,
    keys: &mut Table,
    checkout: &Checkout,
) -> Result<Vec<String>> {
    let (mut words, mut rest, mut wait_s) = (words.into_iter(), Vec::new(), 0);
    while let Some(word) = words.next() {
        let (flag, joined) = word.split_once('=').map_or((&*word, None), |(f, v)| (f, Some(v)));
        let mut value = || {
            let value = joined.map(str::to_owned).or_else(|| words.next());
            value.with_context(|| format!("give `{flag}` a value"))
        };
        match flag.replace('_', "-").as_str() {
            "--host" | "--port" => {
                params.note(format!("`{flag} {}` is not carried over: the gate chooses", value()?));
            }
            _ if !is_omni => rest.push(word),
            "--omni" => {}
            name @ ("--async-chunk" | "--no-async-chunk") => {
                keys.insert("async_chunk".into(), (name == "--async-chunk").into());
            }
            "--stage-overrides" => {
                let overrides = serde_json::from_str(&value()?).ok();
                add_overrides(
                    params,
                    overrides.context("`--stage-overrides` takes a JSON object")?,
                    keys,
                );
            }
            "--stage-init-timeout" | "--init-timeout" => {
                let seconds = value()?.parse::<u32>().ok();
                wait_s = wait_s.max(seconds.with_context(|| format!("`{flag}` takes seconds"))?);
            }
            "--deploy-config" | "--stage-configs-path" => match value()? {
                // The server looks a bare name up among its bundled files.
                name if !name.contains('/') => rest.extend([flag.to_owned(), name]),
                path => {
                    let found = checkout.find(&path);
                    keys.insert(
                        "stage_config".into(),
                        found.as_deref().unwrap_or(Checkout::expected(&path)).into(),
                    );
                }
            },
            _ => rest.push(word),
        }
    }
    keys.extend((wait_s > 0).then(|| ("startup_timeout".into(), format!("{wait_s}s").into())));
    Ok(rest.into_iter().map(|word| from_top(word, checkout)).collect())
}

/// The gate starts the server at the top, so an argument that climbs there must not.
fn from_top(word: String, checkout: &Checkout) -> String {
    let (flag, value) = word.split_at(word.find("=../").map_or(0, |at| at + 1));
    let found = value.starts_with("../").then(|| checkout.find(value)).flatten();
    found.map_or(word.clone(), |path| format!("{flag}{path}"))
}

/// Both become dotted paths from the top of the file.
fn edits(params: &mut Params, keys: &mut Table) -> Result<()> {
    let mut deleted = Vec::new();
    for (key, value) in params.object("delete")? {
        deleted.extend(deleted_paths(key, value));
    }
    let mut updated = Map::new();
    for (key, value) in params.object("update")? {
        match value {
            Value::Object(stages) if STAGE_LISTS.contains(&key.as_str()) => {
                for (id, settings) in stages {
                    let Value::Object(settings) = settings else {
                        bail!("`update`: stage {id} must be an object of dotted paths and values");
                    };
                    let full = |(path, value)| (format!("{key}.{id}.{path}"), value);
                    updated.extend(settings.into_iter().map(full));
                }
            }
            value => drop(updated.insert(key, value)),
        }
    }
    keys.extend((!deleted.is_empty()).then(|| ("stage_delete".into(), deleted.into())));
    let updated = Some(updated).filter(|updated| !updated.is_empty());
    let updated = updated.and_then(|updated| params.to_toml("update", updated.into()));
    keys.extend(updated.map(|updated| ("stage_update".into(), updated)));
    Ok(())
}

fn deleted_paths(path: String, below: Value) -> Vec<String> {
    match below {
        Value::Object(keys) if !keys.is_empty() => {
            let paths = |(key, below)| deleted_paths(format!("{path}.{key}"), below);
            keys.into_iter().flat_map(paths).collect()
        }
        Value::Array(keys) => keys.into_iter().map(|key| format!("{path}.{}", word(key))).collect(),
        _ => vec![path],
    }
}
