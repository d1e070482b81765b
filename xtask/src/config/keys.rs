//! `perf-gate.toml` as it is written, before any check that spans two keys.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::{Spanned, Value};

use super::stage::Platform;
use super::{Backend, Length, Locale, Modality, Tier};
use crate::metrics::{ProbeKind, Score};

pub type Key<T> = Option<Spanned<T>>;
pub type Command = Spanned<Vec<Spanned<String>>>;
pub type ByDerivedName = BTreeMap<Spanned<String>, DerivedKeys>;
pub type ByMetric = BTreeMap<Spanned<String>, Spanned<toml::Value>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileKeys {
    pub format: Spanned<u32>,
    pub default_suite: Key<String>,
    pub baselines: Option<PathBuf>,
    pub release: Option<BTreeMap<Spanned<String>, Spanned<Axis<String>>>>,
    #[serde(default)]
    pub suite: BTreeMap<Spanned<String>, SuiteKeys>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuiteKeys {
    pub extends: Key<String>,
    pub description: Option<String>,
    pub model: Option<String>,
    pub paths: Key<Axis<String>>,
    pub simulated: Option<bool>,
    pub stage_config: Option<PathBuf>,
    pub platform: Option<Platform>,
    pub async_chunk: Option<bool>,
    pub stage_overrides: Key<toml::Table>,
    pub inline_stage_config: Key<toml::Table>,
    pub stage_delete: Option<Vec<String>>,
    pub stage_update: Key<toml::Table>,
    pub devices: Option<Vec<u32>>,
    pub second_devices: Option<Vec<u32>>,
    pub comparison: Option<ComparisonName>,
    pub startup_timeout: Key<String>,
    pub command: Option<Command>,
    pub extra_args: Option<Command>,
    pub stop_command: Option<Command>,
    pub prepare_command: Option<Command>,
    pub identify_command: Option<Command>,
    pub version_command: Option<Command>,
    pub torch_command: Option<Command>,
    pub env: Option<BTreeMap<String, Spanned<String>>>,
    pub api_key_env: Option<String>,
    pub transcriber: Key<TranscriberKeys>,
    pub default_tier: Option<Tier>,
    pub seed: Option<u64>,
    pub derived: Option<ByDerivedName>,
    pub max_baseline_age: Key<String>,
    pub must_detect: Key<toml::Value>,
    pub default_tolerance: Key<toml::Value>,
    pub tolerance: Option<ByMetric>,
    pub objective: Option<ByMetric>,
    pub case: Option<Vec<CaseKeys>>,
    #[serde(default)]
    pub waiver: Vec<WaiverKeys>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CaseKeys {
    pub name: Spanned<String>,
    pub backend: Backend,
    pub endpoint: Key<String>,
    pub tiers: Option<Vec<Tier>>,
    pub kind: Key<ProbeKind>,
    pub score: Key<Score>,
    pub duration: Key<String>,
    pub pause: Key<String>,
    pub concurrency: Key<Axis<u32>>,
    pub rate: Key<Axis<f64>>,
    pub burstiness: Key<f64>,
    pub requests: Key<Axis<u32>>,
    pub warmup: Key<u32>,
    pub timeout: Key<String>,
    pub max_failure_rate: Key<toml::Value>,
    pub reference: Option<Vec<ReferenceKeys>>,
    pub dataset: Key<DatasetName>,
    pub dataset_path: Key<String>,
    pub locale: Key<Locale>,
    pub shuffle: Key<bool>,
    pub system_prompt: Key<String>,
    pub media_buckets: Key<BTreeMap<String, f64>>,
    pub media_items: Key<u32>,
    pub media_range_ratio: Key<f64>,
    pub media_limits: Key<BTreeMap<Modality, u32>>,
    pub length: Key<Axis<Length>>,
    pub input_tokens: Key<Axis<u32>>,
    pub output_tokens: Key<Axis<u32>>,
    pub range_ratio: Key<f64>,
    pub shared_prefix_tokens: Key<u32>,
    pub turns: Key<u32>,
    pub input_seconds: Key<f64>,
    pub words_per_second: Key<f64>,
    pub size: Key<Axis<String>>,
    pub input_images: Key<toml::Value>,
    pub goodput: Option<ByMetric>,
    pub derived: Option<ByDerivedName>,
    pub sample_rate: Key<u32>,
    pub channels: Key<u16>,
    pub extra_body: Key<toml::Table>,
    pub omit_fields: Key<Vec<String>>,
    pub must_detect: Key<toml::Value>,
    pub default_tolerance: Key<toml::Value>,
    pub tolerance: Option<ByMetric>,
    pub objective: Option<ByMetric>,
}

impl SuiteKeys {
    /// Each key that this suite leaves out is the parent's.
    pub fn over(self, parent: Self) -> Self {
        // A suite's own stage config, in either form, replaces its parent's in either form.
        let inherited_inline = parent.inline_stage_config.filter(|_| self.stage_config.is_none());
        let inherited_file = parent.stage_config.filter(|_| self.inline_stage_config.is_none());
        Self {
            extends: parent.extends,
            description: self.description,
            model: self.model.or(parent.model),
            paths: self.paths.or(parent.paths),
            simulated: self.simulated.or(parent.simulated),
            inline_stage_config: self.inline_stage_config.or(inherited_inline),
            stage_config: self.stage_config.or(inherited_file),
            platform: self.platform.or(parent.platform),
            async_chunk: self.async_chunk.or(parent.async_chunk),
            stage_overrides: self.stage_overrides.or(parent.stage_overrides),
            stage_delete: self.stage_delete.or(parent.stage_delete),
            stage_update: self.stage_update.or(parent.stage_update),
            devices: self.devices.or(parent.devices),
            second_devices: self.second_devices.or(parent.second_devices),
            comparison: self.comparison.or(parent.comparison),
            must_detect: self.must_detect.or(parent.must_detect),
            startup_timeout: self.startup_timeout.or(parent.startup_timeout),
            command: self.command.or(parent.command),
            extra_args: self.extra_args.or(parent.extra_args),
            stop_command: self.stop_command.or(parent.stop_command),
            prepare_command: self.prepare_command.or(parent.prepare_command),
            identify_command: self.identify_command.or(parent.identify_command),
            version_command: self.version_command.or(parent.version_command),
            torch_command: self.torch_command.or(parent.torch_command),
            env: self.env.or(parent.env),
            api_key_env: self.api_key_env.or(parent.api_key_env),
            transcriber: self.transcriber.or(parent.transcriber),
            default_tier: self.default_tier.or(parent.default_tier),
            seed: self.seed.or(parent.seed),
            derived: self.derived.or(parent.derived),
            max_baseline_age: self.max_baseline_age.or(parent.max_baseline_age),
            default_tolerance: self.default_tolerance.or(parent.default_tolerance),
            tolerance: self.tolerance.or(parent.tolerance),
            objective: self.objective.or(parent.objective),
            case: self.case.or(parent.case),
            waiver: self.waiver,
        }
    }
}

/// One value or a list of them. An untagged enum would lose the inner error and its position.
#[derive(Debug, Clone)]
pub struct Axis<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Axis<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AxisVisitor(PhantomData)).map(Axis)
    }
}

struct AxisVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for AxisVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("one value or a list of values")
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(value.into_deserializer())?])
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(value.into_deserializer())?])
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(value.into_deserializer())?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, values: A) -> Result<Vec<T>, A::Error> {
        let values = Vec::deserialize(SeqAccessDeserializer::new(values))?;
        if values.is_empty() {
            return Err(A::Error::custom("an empty list makes no cells; give it a value"));
        }
        Ok(values)
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TranscriberKeys {
    pub model: Spanned<String>,
    pub url: Key<String>,
    pub command: Option<Command>,
    pub stop_command: Option<Command>,
    pub env: Key<BTreeMap<String, Spanned<String>>>,
    pub startup_timeout: Key<String>,
    pub api_key_env: Option<String>,
    pub language: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DerivedKeys {
    pub from: Spanned<String>,
    pub scale: Spanned<f64>,
    pub unit: Key<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReferenceKeys {
    pub source: Spanned<String>,
    pub concurrency: Key<u32>,
    pub rate: Key<f64>,
    pub figures: BTreeMap<Spanned<String>, Spanned<f64>>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaiverKeys {
    pub cell: Option<Spanned<String>>,
    pub case: Option<Spanned<String>>,
    pub metric: Option<Spanned<String>>,
    pub bound: Spanned<Value>,
    pub hardware: Option<String>,
    pub owner: Spanned<String>,
    pub reason: Spanned<String>,
    pub expires: Spanned<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DatasetName {
    Scenes,
    Sentences,
    Random,
    RandomMm,
    SeedTts,
    SeedTtsText,
    SeedTtsDesign,
    Worldsense,
    DailyOmni,
    #[serde(alias = "custom", alias = "custom_image", alias = "custom_audio")]
    Jsonl,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ComparisonName {
    Restart,
    Interleave,
}
