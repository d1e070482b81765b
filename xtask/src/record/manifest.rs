//! Everything about a run except its single requests.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AudioFormat, Measurement};

/// A cell's workload, setting by setting. Two cells are comparable when these are equal.
pub type Identity = BTreeMap<String, String>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub kind: RunKind,
    pub tool_version: String,
    pub suite: String,
    pub model: String,
    pub hardware: String,
    pub simulated: bool,
    /// Whether the server was already running, and given with `--url`.
    #[serde(default)]
    pub attached: bool,
    pub started: Timestamp,
    /// The CI job, or else this invocation. Starts of one job share a machine and an hour.
    pub job: String,
    pub run_url: Option<String>,
    /// The commit checked out; unknown outside git.
    pub commit: Option<String>,
    /// Whether tracked files differed from that commit.
    pub dirty: bool,
    /// The pull request's head, where CI checks out a merge commit instead.
    pub head: Option<String>,
    pub setup: Setup,
    pub base: Option<BaseBuild>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    pub cells: Vec<CellInfo>,
    pub progress: Progress,
    pub starts: Vec<Start>,
    pub measurements: Vec<Measurement>,
    pub warnings: Vec<String>,
    /// What keeps the parts of a merged run from being one run. Any of these fails it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
}

/// What `--profile` came to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub cell: String,
    /// Relative to the run folder.
    pub traces: Vec<String>,
    pub problem: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunKind {
    /// The gate: one pass, then whatever the decision asked for.
    #[default]
    Gate,
    /// Several whole passes, for a baseline.
    Recording,
    /// Another tool's results: one pass, which cannot be measured again.
    Imported,
}

/// How the server was set up: the part of a run that the gate is there to test.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// With its placeholders, so that it reads the same on every machine; or the `--url`.
    pub command: Option<String>,
    pub stage_config_path: Option<String>,
    /// The settings in force, after inheritance, platform and overrides.
    pub stage_config: Option<String>,
    /// What the suite's version command printed.
    pub release: Option<String>,
    /// What `/version` answered.
    pub server_version: Option<String>,
    pub driver: Option<String>,
    pub cuda: Option<String>,
    pub torch: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BaseBuild {
    /// As the user named it.
    pub revision: String,
    pub commit: String,
    pub setup: Setup,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CellInfo {
    pub id: String,
    pub workload: Identity,
    /// What audio durations were worked out from.
    pub audio_format: Option<AudioFormat>,
    /// Those among its dataset's measured rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subtasks: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Progress {
    /// Stays on disk if the gate is killed outright.
    #[default]
    Running,
    Finished,
    OutOfBudget,
    Error {
        message: String,
    },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Start {
    /// From 1.
    pub number: u32,
    pub started: Timestamp,
    pub base: bool,
    pub startup_s: Option<f64>,
    /// Once it was ready, before any request.
    pub loaded_gpu_memory_mb: Option<f64>,
    pub loaded_host_memory_mb: Option<f64>,
    /// Over the server's whole life, loading included.
    pub peak_gpu_memory_mb: Option<f64>,
    pub peak_host_memory_mb: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: u32,
    pub count: u32,
    /// The cells of all shards together.
    pub matrix: Vec<String>,
}

impl Manifest {
    /// For going through every cell, where `measurements_of` would search anew for each.
    pub fn measurements_by_cell(&self) -> BTreeMap<&str, Vec<&Measurement>> {
        let mut by_cell: BTreeMap<&str, Vec<&Measurement>> = BTreeMap::new();
        for measurement in &self.measurements {
            by_cell.entry(&measurement.cell).or_default().push(measurement);
        }
        by_cell
    }

    pub fn measurements_of<'a>(&'a self, cell: &'a str) -> impl Iterator<Item = &'a Measurement> {
        self.measurements.iter().filter(move |measurement| measurement.cell == cell)
    }
}
