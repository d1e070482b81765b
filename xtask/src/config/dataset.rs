//! Where a case's prompts come from.

use std::fmt;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::Backend;
use super::case::{at_least_one, positive_axis, refuse};
use super::schema::{CaseKeys, DatasetName};
use super::source::Source;

const DEFAULT_INPUT_TOKENS: u32 = 100;

#[derive(Debug, Clone, PartialEq)]
pub enum Dataset {
    /// Built-in descriptions, for images and video.
    Scenes,
    /// Built-in English sentences, for speech.
    Sentences(Length),
    Random(RandomText),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Length {
    Short,
    Medium,
    Long,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RandomText {
    pub tokens: u32,
    /// Lengths are uniform within this fraction of their nominal value.
    pub range_ratio: f64,
    /// Tokens that every prompt starts with, to measure the prefix cache on purpose.
    pub shared_prefix_tokens: u32,
}

/// The case's datasets, one for each value of its length axis, with their labels.
pub(super) fn axis(source: Source, case: &CaseKeys) -> Result<Vec<(String, Dataset)>> {
    let name = case.dataset.as_ref().map(|name| *name.get_ref());
    match name.unwrap_or_else(|| implied_name(case)) {
        DatasetName::Scenes => scenes(source, case),
        DatasetName::Sentences => sentences(source, case),
        DatasetName::Random => random(source, case),
    }
}

fn implied_name(case: &CaseKeys) -> DatasetName {
    if case.backend.is_visual() && case.input_tokens.is_none() && case.length.is_none() {
        return DatasetName::Scenes;
    }
    let speaks = case.backend == Backend::Speech && case.input_tokens.is_none();
    if speaks || case.length.is_some() { DatasetName::Sentences } else { DatasetName::Random }
}

fn scenes(source: Source, case: &CaseKeys) -> Result<Vec<(String, Dataset)>> {
    const WHY: &str = "does not apply to the dataset `scenes`";
    refuse(source, &case.length, "length", WHY)?;
    refuse(source, &case.input_tokens, "input_tokens", WHY)?;
    refuse(source, &case.range_ratio, "range_ratio", WHY)?;
    refuse(source, &case.shared_prefix_tokens, "shared_prefix_tokens", WHY)?;
    Ok(vec![("scenes".to_owned(), Dataset::Scenes)])
}

fn sentences(source: Source, case: &CaseKeys) -> Result<Vec<(String, Dataset)>> {
    const WHY: &str = "belongs to the dataset `random`; `sentences` takes `length`";
    refuse(source, &case.input_tokens, "input_tokens", WHY)?;
    refuse(source, &case.range_ratio, "range_ratio", WHY)?;
    refuse(source, &case.shared_prefix_tokens, "shared_prefix_tokens", WHY)?;
    let lengths = case.length.as_ref().map_or(vec![Length::Short], |axis| axis.get_ref().0.clone());
    Ok(lengths.into_iter().map(|length| (length.to_string(), Dataset::Sentences(length))).collect())
}

fn random(source: Source, case: &CaseKeys) -> Result<Vec<(String, Dataset)>> {
    let why = "belongs to the dataset `sentences`; `random` takes `input_tokens`";
    refuse(source, &case.length, "length", why)?;
    let range_ratio = case.range_ratio.as_ref().map_or(Ok(0.0), |ratio| {
        source.read(ratio, |&ratio| {
            ensure!((0.0..1.0).contains(&ratio), "`range_ratio` must be at least 0 and below 1");
            Ok(ratio)
        })
    })?;
    let shared_prefix_tokens = at_least_one(source, &case.shared_prefix_tokens)?.unwrap_or(0);
    let lengths = positive_axis(source, &case.input_tokens)?.unwrap_or(vec![DEFAULT_INPUT_TOKENS]);
    let dataset =
        |tokens| Dataset::Random(RandomText { tokens, range_ratio, shared_prefix_tokens });
    Ok(lengths.into_iter().map(|tokens| (format!("in{tokens}"), dataset(tokens))).collect())
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Short => "short",
            Self::Medium => "medium",
            Self::Long => "long",
        })
    }
}

/// Stored as part of a cell's identity: rewording it orphans baselines.
impl fmt::Display for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scenes => f.write_str("scenes"),
            Self::Sentences(length) => write!(f, "sentences, {length}"),
            Self::Random(text) => write!(f, "random, {text}"),
        }
    }
}

impl fmt::Display for RandomText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens", self.tokens)?;
        if self.range_ratio > 0.0 {
            write!(f, ", range ratio {}", self.range_ratio)?;
        }
        if self.shared_prefix_tokens > 0 {
            write!(f, ", after {} shared", self.shared_prefix_tokens)?;
        }
        Ok(())
    }
}
