//! What the server says of its own stages, and of itself as a whole.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One stage's account of one request. The server may leave out any of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StageSnapshot {
    pub id: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Under the server's names for them.
    #[serde(default)]
    pub figures: BTreeMap<String, f64>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lists: BTreeMap<String, Vec<f64>>,
}

/// A stage that a cell's requests passed through.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StageName {
    pub id: u32,
    /// As in the names of its metrics: the server's name for it, or else its id.
    pub key: String,
}

/// What `/metrics` showed while a cell was measured.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Activity {
    pub increases: Vec<Increase>,
    /// A counter fell, so no increase is known.
    pub was_reset: bool,
    pub peak_running: Option<f64>,
    pub peak_waiting: Option<f64>,
    pub peak_in_flight: Option<f64>,
}

/// How much one of vLLM-Omni's counters grew.
#[derive(Debug, Clone, PartialEq)]
pub struct Increase {
    /// Without its prefix: `audio_rtf_sum`, `prompt_tokens_total`.
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub amount: f64,
}

/// A server's word, made fit to be part of a metric's name.
pub fn name_part(word: &str) -> Option<String> {
    let part = word.to_ascii_lowercase().replace(['-', ' ', '.'], "_");
    let is_plain = part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (is_plain && (1..=40).contains(&part.len())).then_some(part)
}
