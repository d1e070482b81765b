//! The deploy schema's merges, by the server's rules: `base_config` first, then the platform.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::keys::{self, Table};
use super::node::{Node, Value};
use super::read::Files;
use super::{Platform, check};

/// The only stage keys whose maps merge with the inherited ones; any other map replaces its own.
const MERGING_KEYS: [&str; 5] = [
    "default_sampling_params",
    "default_pooling_params",
    "subtalker_sampling_params",
    "engine_args",
    "engine_extras",
];
const MAX_PARENTS: usize = 16;
const NOT_FOR_THE_ENGINE: &[Table] = &[keys::STAGE, keys::PLACEMENT];

/// One config with flat stages, and neither `base_config` nor `platforms`.
pub fn resolve(
    path: &Path,
    file: Node,
    platform: Platform,
    files: &mut Files,
    warnings: &mut Vec<String>,
) -> Result<Node> {
    let mut root = inherit(path, file, &mut Vec::new(), files, warnings)?;
    root.items_mut("stages").iter_mut().for_each(flatten);
    if let Some(section) = root.take("platforms").and_then(|mut all| all.take(platform.name())) {
        apply_platform(&mut root, &section, warnings);
    }
    let levels = [&root].into_iter().chain(root.items("stages"));
    if let Some(runner) = levels.filter_map(|level| level.get("model_runner")).find(|it| is_v2(it))
        && matches!(platform, Platform::Npu | Platform::Xpu)
    {
        let (place, name) = (&runner.place, platform.name());
        bail!("{place}: `model_runner` v2 does not run on {name}; set v1 under `platforms.{name}`");
    }
    if root.items("stages").is_empty() {
        warnings.push(format!(
            "{}: there are no `stages`, so the server will use generic defaults, not the model's \
             tuned ones",
            path.display()
        ));
    }
    Ok(root)
}

/// Lifts the nested spellings into the stage itself, so that each setting has one home.
pub fn flatten(stage: &mut Node) {
    let mut nested = |key| stage.take(key).map(Node::into_entries).unwrap_or_default();
    let (runtime, arguments, extras) =
        (nested("runtime"), nested("engine_args"), nested("engine_extras"));
    for (key, node) in runtime {
        if keys::kind(&[keys::PLACEMENT], &key).is_some() {
            stage.set(&key, node);
        }
    }
    for (key, node) in arguments {
        engine_home(stage, &key).merge_key(&key, node);
    }
    for (key, mut extra) in extras {
        let home = engine_home(stage, &key);
        // An extra is applied over the schema's own fields, but under any other flat key.
        if let Some(flat) = home.take(&key)
            && keys::kind(&[keys::ENGINE_FIELDS], &key).is_none()
        {
            extra.merge(flat);
        }
        home.set(&key, extra);
    }
}

/// An engine argument that shares its name with one of the stage's own keys has to stay nested.
fn engine_home<'a>(stage: &'a mut Node, key: &str) -> &'a mut Node {
    if keys::kind(NOT_FOR_THE_ENGINE, key).is_some() { stage.child("engine_extras") } else { stage }
}

fn inherit(
    path: &Path,
    mut file: Node,
    children: &mut Vec<PathBuf>,
    files: &mut Files,
    warnings: &mut Vec<String>,
) -> Result<Node> {
    check::deploy_file(&file, warnings)?;
    let Some(base) = file.take("base_config").filter(|base| !base.is_null()) else {
        return Ok(file);
    };
    let place = &base.place;
    ensure!(!base.is_interpolation(), "{place}: `base_config` cannot be computed; write the path");
    let parent_path = path.with_file_name("").join(base.text().unwrap_or_default());
    let identity = parent_path.canonicalize().map_err(|error| {
        anyhow!(
            "{place}: `base_config` names {}: {error}; the path is relative to this file's folder, \
             and the server's bundled files are not searched",
            parent_path.display()
        )
    })?;
    children.push(path.canonicalize().with_context(|| path.display().to_string())?);
    if children.contains(&identity) {
        let chain = children.iter().chain([&identity]).filter_map(|path| path.file_name());
        let chain = Vec::from_iter(chain.map(|name| name.to_string_lossy())).join(" -> ");
        bail!("{place}: `base_config` makes a cycle ({chain}); remove one of these links");
    }
    ensure!(
        children.len() <= MAX_PARENTS,
        "{place}: `base_config` makes a chain of over {MAX_PARENTS} parents, the limit; merge some"
    );
    let parent = files.read(&parent_path)?;
    ensure!(
        parent.get("stage_args").is_none(),
        "{place}: `base_config` names {}, a legacy file; name one with `stages`",
        parent_path.display()
    );
    let mut merged = inherit(&parent_path, parent, children, files, warnings)?;
    overlay(&mut merged, file);
    Ok(merged)
}

/// Lays a child over its parent: whole files, or their sections for one platform.
fn overlay(parent: &mut Node, child: Node) {
    for (key, node) in child.into_entries() {
        match (key.as_str(), node.value) {
            ("stages", Value::List(stages)) => overlay_stages(parent, stages),
            ("platforms", Value::Map(sections)) => {
                for (name, section) in sections {
                    overlay(parent.child("platforms").child(&name), section);
                }
            }
            ("platforms" | "connectors", Value::Null) => {}
            ("connectors" | "speech_cache", value) => {
                parent.merge_key(&key, Node { value, place: node.place })
            }
            (_, value) => parent.set(&key, Node { value, place: node.place }),
        }
    }
}

fn overlay_stages(parent: &mut Node, later_stages: Vec<Node>) {
    let mut stages = parent.items("stages").to_vec();
    for later in later_stages {
        let Some(stage) = stages.iter_mut().find(|s| s.stage_id() == later.stage_id()) else {
            stages.push(later);
            continue;
        };
        for (key, node) in later.into_entries() {
            if MERGING_KEYS.contains(&key.as_str()) {
                stage.merge_key(&key, node);
            } else {
                stage.set(&key, node);
            }
        }
    }
    parent.set("stages", parent.with(Value::List(stages)));
}

fn apply_platform(root: &mut Node, section: &Node, warnings: &mut Vec<String>) {
    for key in ["model_runner", "cuda_mps"] {
        if let Some(setting) = section.get(key) {
            root.set(key, setting.clone());
        }
    }
    // A platform that falls back to v1 does so for the stages that chose v2 as well.
    if section.get("model_runner").and_then(Node::text) == Some("v1") {
        for stage in root.items_mut("stages") {
            stage.retain(|key, setting| !(key == "model_runner" && is_v2(setting)));
        }
    }
    for entry in section.items("stages") {
        let stages = root.items_mut("stages");
        match stages.iter_mut().find(|stage| stage.stage_id() == entry.stage_id()) {
            Some(stage) => apply_platform_entry(stage, entry.clone(), warnings),
            None => warnings.push(format!(
                "{}: this `stage_id` is not in `stages`, so the server skips the entry",
                entry.place
            )),
        }
    }
}

fn is_v2(runner: &Node) -> bool {
    runner.text() == Some("v2")
}

fn apply_platform_entry(stage: &mut Node, mut entry: Node, warnings: &mut Vec<String>) {
    if entry.get("engine_args").is_some() {
        let is_read = |key: &str| matches!(key, "stage_id" | "engine_args" | "runtime");
        for (key, node) in entry.entries().filter(|(key, _)| !is_read(key)) {
            warnings.push(format!(
                "{}: `{key}` has no effect beside a platform's `engine_args`; use one spelling",
                node.place
            ));
        }
        entry.retain(|key, _| is_read(key));
    }
    flatten(&mut entry);
    for (key, node) in entry.into_entries() {
        match key.as_str() {
            "devices" | "env" if node.is_null() => {}
            // Unlike inheritance, a platform merges these maps one level deep only.
            name if node.is_map() && (name == "env" || MERGING_KEYS.contains(&name)) => {
                let map = stage.child(name);
                node.into_entries().into_iter().for_each(|(key, node)| map.set(&key, node));
            }
            name => stage.set(name, node),
        }
    }
}
