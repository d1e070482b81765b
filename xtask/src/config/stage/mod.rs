//! Stage configs in both of vLLM-Omni's schemas: read, checked, and resolved to what is in force.

mod check;
mod deploy;
mod describe;
mod diff;
mod edit;
mod interpolate;
mod keys;
mod legacy;
mod node;
mod read;
mod settings;
#[cfg(test)]
mod tests;
mod write;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Deserialize;

pub use diff::diff;
use node::{Map, Node, Value};
pub use settings::settings;

/// Reads a stage config and its parents, and applies the platform's section and the suite's tuning.
pub fn load(path: &Path, tuning: &Tuning) -> Result<StageConfig> {
    let (mut files, mut warnings) = (read::Files::default(), Vec::new());
    let mut file = match &tuning.inline {
        Some(inline) => interpolate::references(&read::json(inline, "`inline_stage_config`")?)?,
        None => files.read(path)?,
    };
    edit::apply(&mut file, tuning, &mut warnings)?;
    let (schema, mut root) = if file.get("stage_args").is_some() {
        check::legacy_file(&file, &mut warnings)?;
        (Schema::Legacy, file)
    } else {
        (Schema::Deploy, deploy::resolve(path, file, tuning.platform, &mut files, &mut warnings)?)
    };
    for (id, settings) in overrides(tuning, &mut warnings)? {
        let stages = root.items_mut(schema.stages_key());
        let Some(stage) = stages.iter_mut().find(|stage| stage.stage_id() == Some(id)) else {
            let ids: Vec<_> = stages.iter().filter_map(Node::stage_id).collect();
            bail!(
                "{}: the suite overrides stage {id}, but this file's stages are {ids:?}; \
                 correct the id, or add `- stage_id: {id}` to the file",
                path.display()
            );
        };
        match schema {
            Schema::Legacy => legacy::apply_overrides(stage, settings),
            Schema::Deploy | Schema::Bundled => stage.merge(settings),
        }
    }
    let config = finish(schema, root, tuning, warnings)?;
    Ok(StageConfig { needs_copy: files.need_copy, files: files.paths, ..config })
}

/// The server's own config. Only the tuning is known, so only that is checked and described.
pub fn bundled(tuning: &Tuning) -> Result<StageConfig> {
    let mut warnings = Vec::new();
    if tuning.has_edits() {
        bail!(
            "`stage_update` and `stage_delete` edit a file; set `stage_config`, or use `stage_overrides`"
        );
    }
    for (id, settings) in &tuning.overrides {
        check::overrides_in_flag(id, settings, &mut warnings);
    }
    let mut root = Node::new(Value::Map(Map::new()), "the bundled stage config");
    let mut stages = Vec::new();
    for (id, mut settings) in overrides(tuning, &mut warnings)? {
        settings.set("stage_id", settings.with(Value::Integer(id.into())));
        stages.push(settings);
    }
    if !stages.is_empty() {
        root.set("stages", root.with(Value::List(stages)));
    }
    finish(Schema::Bundled, root, tuning, warnings)
}

/// For a config that comes as YAML text inside another file.
pub fn to_json(yaml: &str) -> Result<serde_json::Value> {
    // The canonical form has no alias, and nothing that versions of YAML read differently.
    Ok(serde_yaml::from_str(&write::document(&read::yaml(yaml, "its text")?))?)
}

/// What a suite changes in a stage config.
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    pub platform: Platform,
    pub async_chunk: Option<bool>,
    /// Stage id to settings, as in the server's `--stage-overrides`.
    pub overrides: serde_json::Map<String, serde_json::Value>,
    /// The whole config, in place of a file's.
    pub inline: Option<serde_json::Value>,
    /// Dotted paths from the top of the file.
    pub delete: Vec<String>,
    /// A dotted path to the value that replaces what is there.
    pub update: serde_json::Map<String, serde_json::Value>,
}

impl Tuning {
    pub fn has_edits(&self) -> bool {
        !self.delete.is_empty() || !self.update.is_empty()
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    #[default]
    Cuda,
    Rocm,
    Npu,
    Xpu,
    Musa,
}

impl Platform {
    pub const ALL: [Self; 5] = [Self::Cuda, Self::Rocm, Self::Npu, Self::Xpu, Self::Musa];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Rocm => "rocm",
            Self::Npu => "npu",
            Self::Xpu => "xpu",
            Self::Musa => "musa",
        }
    }
}

#[derive(Clone, Debug)]
pub struct StageConfig {
    pub schema: Schema,
    pub async_chunk: bool,
    /// In order of id.
    pub stages: Vec<Stage>,
    pub codec_chunks: CodecChunks,
    /// How many realtime sessions it takes at once, if they are duplex ones.
    pub max_sessions: Option<u32>,
    /// The config in force as canonical YAML, which the server loads to the same settings.
    pub resolved: String,
    /// Whether the server could not read the files as they were saved.
    pub needs_copy: bool,
    /// Those that it was read from.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schema {
    Deploy,
    Legacy,
    Bundled,
}

impl Schema {
    /// The server's flag for a file in this schema.
    pub fn flag(self) -> Option<&'static str> {
        match self {
            Self::Deploy => Some("--deploy-config"),
            Self::Legacy => Some("--stage-configs-path"),
            Self::Bundled => None,
        }
    }

    fn stages_key(self) -> &'static str {
        if self == Self::Legacy { "stage_args" } else { "stages" }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    pub id: u32,
    /// Only the legacy schema names its stages.
    pub name: Option<String>,
    /// Indices into the visible devices, of all replicas; empty if the config does not say.
    pub devices: Vec<u32>,
    pub gpu_memory_utilization: Option<f64>,
    pub max_num_seqs: Option<u32>,
    pub replicas: u32,
    pub enforce_eager: bool,
    /// Where the torch profiler writes its traces, if the stage has one.
    pub profiler_folder: Option<PathBuf>,
}

/// The sizes of streamed audio chunks, in codec frames.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CodecChunks {
    pub initial_frames: Option<u32>,
    pub frames: Option<u32>,
    pub ramp: Vec<u32>,
}

/// The suite's overrides, checked and flat.
fn overrides(tuning: &Tuning, warnings: &mut Vec<String>) -> Result<Vec<(u32, Node)>> {
    let mut stages = Vec::new();
    for (key, settings) in &tuning.overrides {
        let Some(id) = key.parse::<u32>().ok().filter(|id| id.to_string() == *key) else {
            bail!("stage overrides: `{key}` is not a stage id; use a number such as 0 or 1");
        };
        let mut settings = read::json(settings, &format!("overrides of stage {id}"))?;
        check::overrides(&settings, warnings)?;
        deploy::flatten(&mut settings);
        // The server reads a null override as "leave it alone".
        settings.retain(|_, setting| !setting.is_null());
        stages.push((id, settings));
    }
    Ok(stages)
}

fn finish(
    schema: Schema,
    mut root: Node,
    tuning: &Tuning,
    mut warnings: Vec<String>,
) -> Result<StageConfig> {
    if let Some(async_chunk) = tuning.async_chunk {
        root.set("async_chunk", root.with(Value::Bool(async_chunk)));
    }
    root.items_mut(schema.stages_key()).sort_by_key(Node::stage_id);
    let async_chunk = describe::async_chunk(&root, schema, &mut warnings);
    let stages = describe::stages(&root, schema, &mut warnings)?;
    let codec_chunks = describe::codec_chunks(&root, schema, &mut warnings);
    let is_duplex = root.get("session_mode").and_then(Node::text) == Some("duplex");
    let sessions = root.get("duplex_session").and_then(|it| it.get("max_sessions")?.count());
    let resolved = write::document(&root);
    Ok(StageConfig {
        schema,
        async_chunk,
        stages,
        codec_chunks,
        max_sessions: is_duplex.then(|| sessions.unwrap_or(1)),
        resolved,
        needs_copy: false,
        files: Vec::new(),
        warnings,
    })
}
