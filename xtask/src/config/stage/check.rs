//! Checks on one file or one override, for mistakes that the server's loader lets through.

use anyhow::{Result, bail, ensure};

use super::keys::{self, Kind, Table};
use super::node::Node;
use super::{Platform, write};
use crate::config::{likely_meant, nearest};

const ENGINE: &[Table] = &[keys::ENGINE_FIELDS, keys::ENGINE_EXTRAS, keys::PIPELINE_WIDE];
const RUNTIME: &[Table] = &[keys::PLACEMENT, keys::LEGACY_RUNTIME];
const ANY_STAGE_KEY: &[Table] = &[
    keys::STAGE,
    keys::PLACEMENT,
    keys::LEGACY_STAGE,
    keys::LEGACY_RUNTIME,
    keys::ENGINE_FIELDS,
    keys::ENGINE_EXTRAS,
    keys::PIPELINE_WIDE,
];

/// Elsewhere a null means "the default". The server fails on these, or reads them as false.
const NEVER_NULL: [&str; 7] =
    ["stage_id", "num_replicas", "stages", "stage_args", "engine_args", "runtime", "model_runner"];

pub fn deploy_file(root: &Node, warnings: &mut Vec<String>) -> Result<()> {
    let top = &[keys::DEPLOY_TOP, keys::PIPELINE_WIDE];
    ensure!(
        root.entries().any(|(key, _)| keys::kind(top, key).is_some()),
        "{}: this is not a stage config; expected `stages:`, `base_config:` or `stage_args:`",
        root.place
    );
    top_level(root, top, warnings)?;
    connectors(root, warnings)?;
    stage_list(root, "stages", warnings)?;
    for (name, section) in root.get("platforms").into_iter().flat_map(Node::entries) {
        let names = Platform::ALL.map(Platform::name);
        if !names.contains(&name) {
            let meant = nearest(name, names).unwrap_or_default();
            let place = &section.place;
            warnings.push(format!("{place}: `{name}` is not a platform; did you mean `{meant}`?"));
        }
        typed(name, section, Kind::Map)?;
        settings(section, &[keys::PLATFORM], warnings)?;
        stage_list(section, "stages", warnings)?;
    }
    Ok(())
}

pub fn legacy_file(root: &Node, warnings: &mut Vec<String>) -> Result<()> {
    for key in ["stages", "base_config", "platforms"] {
        if let Some(Node { place, .. }) = root.get(key) {
            bail!(
                "{place}: `{key}` belongs to the deploy schema, but `stage_args` makes this a \
                 legacy file; remove one of them"
            );
        }
    }
    top_level(root, &[keys::LEGACY_TOP], warnings)?;
    if let Some(runtime) = root.get("runtime") {
        settings(runtime, &[keys::LEGACY_TOP_RUNTIME], warnings)?;
        connectors(runtime, warnings)?;
    }
    stage_list(root, "stage_args", warnings)?;
    for stage in root.items("stage_args") {
        misplaced(stage, ENGINE, "the stage's `engine_args`", warnings);
        misplaced(stage, RUNTIME, "the stage's `runtime`", warnings);
    }
    Ok(())
}

pub fn overrides(node: &Node, warnings: &mut Vec<String>) -> Result<()> {
    let place = &node.place;
    ensure!(node.is_map(), "{place}: expected a table, such as {{ max_num_seqs = 8 }}");
    ensure!(node.get("stage_id").is_none(), "{place}: `stage_id` cannot change; remove it");
    stage(node, warnings)
}

/// A stage's own keys reach the server only in a file, never in `--stage-overrides`.
pub fn overrides_in_flag(id: &str, settings: &serde_json::Value, warnings: &mut Vec<String>) {
    let names = settings.as_object().into_iter().flat_map(|settings| settings.keys());
    for key in names.filter(|key| keys::kind(&[keys::STAGE], key).is_some()) {
        let (fate, fix) = match key.as_str() {
            "default_sampling_params" | "async_chunk" => ("ignores", "set `stage_config`"),
            "engine_args" | "engine_extras" | "runtime" => ("refuses", "write its keys flat"),
            _ => ("refuses", "set `stage_config`"),
        };
        warnings.push(format!(
            "overrides of stage {id}: vLLM-Omni {fate} `{key}` on its bundled config; {fix}"
        ));
    }
}

fn top_level(root: &Node, known: &[Table], warnings: &mut Vec<String>) -> Result<()> {
    if let Some(Node { place, .. }) = root.get("async_chunk").filter(|node| node.is_null()) {
        bail!("{place}: `async_chunk` has no value; write true or false");
    }
    let of_one_stage = &[keys::PLACEMENT, keys::ENGINE_FIELDS, keys::ENGINE_EXTRAS];
    misplaced(root, of_one_stage, "a stage", warnings);
    settings(root, known, warnings)
}

fn connectors(parent: &Node, warnings: &mut Vec<String>) -> Result<()> {
    for (name, connector) in parent.get("connectors").into_iter().flat_map(Node::entries) {
        typed(name, connector, Kind::Map)?;
        settings(connector, &[keys::CONNECTOR], warnings)?;
        misplaced(connector, &[keys::CONNECTOR_EXTRA], "the connector's `extra`", warnings);
        if let Some(extra) = connector.get("extra") {
            settings(extra, &[keys::CONNECTOR_EXTRA], warnings)?;
        }
    }
    Ok(())
}

fn stage_list(parent: &Node, key: &str, warnings: &mut Vec<String>) -> Result<()> {
    let Some(list) = parent.get(key) else { return Ok(()) };
    ensure!(!list.is_interpolation(), "{}: `{key}` cannot be computed; write it out", list.place);
    let stages = parent.items(key);
    for (index, entry) in stages.iter().enumerate() {
        stage(entry, warnings)?;
        let (Some(id), Some(Node { place, .. })) = (entry.stage_id(), entry.get("stage_id")) else {
            let place = if entry.entries().count() > 0 { &entry.place } else { &list.place };
            let number = index + 1;
            bail!("{place}: entry {number} of `{key}` has no `stage_id`; add `stage_id: {index}`");
        };
        if let Some(first) = stages[..index].iter().find(|other| other.stage_id() == Some(id)) {
            bail!(
                "{place}: `stage_id` {id} is already used at {}; renumber it or join the two entries",
                first.place
            );
        }
    }
    Ok(())
}

fn stage(node: &Node, warnings: &mut Vec<String>) -> Result<()> {
    settings(node, ANY_STAGE_KEY, warnings)?;
    misplaced(node, &[keys::CONNECTOR_EXTRA], "a connector's `extra`", warnings);
    for (key, child) in node.entries() {
        match key {
            "engine_args" | "engine_extras" => settings(child, ENGINE, warnings)?,
            "runtime" => settings(child, RUNTIME, warnings)?,
            "default_sampling_params" | "subtalker_sampling_params" => {
                settings(child, &[keys::SAMPLING], warnings)?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Known keys must have their type. Others are the server's business, unless they look like a slip.
fn settings(map: &Node, known: &[Table], warnings: &mut Vec<String>) -> Result<()> {
    for (key, node) in map.entries() {
        if let Some(kind) = keys::kind(known, key) {
            typed(key, node, kind)?;
        } else if let Some(meant) = likely_meant(key, keys::all(known).map(|(name, _)| name)) {
            warnings.push(format!("{}: unknown key `{key}`; did you mean `{meant}`?", node.place));
        }
    }
    Ok(())
}

fn typed(key: &str, node: &Node, kind: Kind) -> Result<()> {
    let is_default = node.is_null() && !NEVER_NULL.contains(&key);
    ensure!(
        kind.admits(node) || is_default || node.is_interpolation(),
        "{}: `{key}` is {}; write {}",
        node.place,
        write::inline(node),
        kind.expected()
    );
    Ok(())
}

fn misplaced(map: &Node, foreign: &[Table], home: &str, warnings: &mut Vec<String>) {
    for (key, node) in map.entries().filter(|(key, _)| keys::kind(foreign, key).is_some()) {
        warnings.push(format!("{}: `{key}` has no effect here; move it into {home}", node.place));
    }
}
