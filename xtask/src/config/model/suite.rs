//! A suite: one server, and the cells measured on it.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::config::{Cell, Rules, ServerSpec, Tier, TranscriberSpec, Waiver};
use crate::metrics::Score;

pub const DEFAULT_MAX_BASELINE_AGE: Duration = Duration::from_secs(60 * 24 * 3600);

#[derive(Debug, Clone)]
pub struct Suite {
    pub name: String,
    pub description: Option<String>,
    pub model: String,
    /// Patterns for the files that concern it. Without any, all do.
    pub paths: Vec<String>,
    pub server: ServerSpec,
    pub transcriber: Option<TranscriberSpec>,
    /// What a run takes when it names no tier or case; without one, every cell.
    pub default_tier: Option<Tier>,
    pub max_baseline_age: Duration,
    /// Whether two builds are compared while both are alive.
    pub interleaves: bool,
    /// For the second of them, in place of sharing the first's.
    pub second_devices: Vec<u32>,
    /// The suite's own, for imported cells, which no case describes.
    pub must_detect: Option<f64>,
    pub cells: Vec<Cell>,
    pub waivers: Vec<Waiver>,
    pub rules: Rules,
}

impl Suite {
    /// If any of its cells needs it.
    pub fn transcriber_in_use(&self) -> Option<&TranscriberSpec> {
        let is_needed = self.cells.iter().any(|cell| cell.workload.score == Some(Score::Wer));
        self.transcriber.as_ref().filter(|_| is_needed)
    }

    pub fn cells_by_id(&self) -> BTreeMap<&str, &Cell> {
        self.cells.iter().map(|cell| (cell.id.as_str(), cell)).collect()
    }
}
