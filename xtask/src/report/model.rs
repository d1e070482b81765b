//! The report, as stored in `verdict.json`. Its fields are public contract.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::advice::Advice;
use crate::config::{PublishedFigure, Waiver};
use crate::record::{AudioFormat, Departure, Method, Profile, Protocol};
use crate::verdict::{Breakdown, CellOutcome, Culprit, Finding, Status, Verdict};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub verdict: Verdict,
    /// On a pass, the smallest slowdown that is excluded in every gated speed and time, as a fraction.
    #[serde(default)]
    pub ruled_out: Option<f64>,
    /// The finest tolerance of a metric in which only far more than that is excluded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unresolved_tolerance: Option<f64>,
    pub suite: String,
    pub model: String,
    pub hardware: String,
    pub simulated: bool,
    pub started: Timestamp,
    pub commit: Option<String>,
    pub dirty: bool,
    /// The pull request's head, where CI checks out a merge commit instead.
    pub head: Option<String>,
    pub run_url: Option<String>,
    /// Why nothing could be concluded: one line, then any log.
    pub error: Option<String>,
    /// What fails the run as a whole, such as a missing shard.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<String>,
    /// `I/N` when this is only one shard of a run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<WaiverUse>,
    /// With any of these, the verdict does not set its suite's commit status.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub departures: BTreeSet<Departure>,
    pub next_step: Option<NextStep>,
    pub baseline: Option<BaselineInfo>,
    pub base: Option<BaseInfo>,
    pub server: ServerInfo,
    /// What differs from the reference's set-up, besides the stage config.
    pub setup_changes: Vec<String>,
    /// A unified diff from the reference's stage config to this one.
    pub stage_config_diff: Option<String>,
    pub notes: Vec<String>,
    pub cells: Vec<CellReport>,
    #[serde(default)]
    pub profile: Option<Profile>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NextStep {
    #[serde(default)]
    pub advice: Option<Advice>,
    pub text: String,
    pub command: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BaselineInfo {
    pub version: String,
    pub hardware: String,
    pub commit: Option<String>,
    /// From its newest run to the start of this one.
    pub age_days: i64,
    pub runs: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BaseInfo {
    pub revision: String,
    pub commit: String,
    #[serde(default)]
    pub comparison: Method,
    /// In how many it was measured.
    #[serde(default)]
    pub cells: Option<usize>,
}

/// The candidate's: the median start-up time, and the highest peaks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerInfo {
    pub starts: usize,
    pub startup_s: Option<f64>,
    pub loaded_gpu_memory_mb: Option<f64>,
    pub loaded_host_memory_mb: Option<f64>,
    pub peak_gpu_memory_mb: Option<f64>,
    pub peak_host_memory_mb: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellReport {
    #[serde(flatten)]
    pub outcome: CellOutcome,
    pub audio_format: Option<AudioFormat>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    /// The command that measures this cell alone.
    pub reproduce: Option<String>,
    #[serde(default)]
    pub explanation: Explanation,
    /// Why a metric that looks worse was neither confirmed nor cleared, if one does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsettled: Option<Unsettled>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unsettled {
    ClientBehind,
    AlreadyBlocked,
    OutOfBudget,
    MeasuredOnce,
    FewRequests,
    Noisy,
}

/// What is shown beside a cell's verdict and has no part in it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub breakdown: Option<Breakdown>,
    /// The stage that explains the cell's regression.
    pub culprit: Option<Culprit>,
    pub server_figures: Vec<Figure>,
    pub references: Vec<ReferenceFigure>,
}

/// The median of the candidate's measurements.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub name: String,
    pub value: f64,
    pub unit: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReferenceFigure {
    #[serde(flatten)]
    pub reference: PublishedFigure,
    /// Withheld from a simulated run, whose figures must not seem to meet a real one.
    pub now: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WaiverUse {
    #[serde(flatten)]
    pub waiver: Waiver,
    pub state: WaiverState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WaiverState {
    Used,
    Unused,
    Exceeded,
    Expired,
}

impl Report {
    /// The commit that it vouches for.
    pub fn vouched_commit(&self) -> Option<&str> {
        self.head.as_deref().or(self.commit.as_deref())
    }

    /// On a log scale, among the metrics that can block.
    pub fn worst_change(&self) -> f64 {
        self.troubled_cells().first().map_or(0.0, |cell| worst_change(&cell.outcome))
    }

    /// The cells that need attention, the gravest first.
    pub fn troubled_cells(&self) -> Vec<&CellReport> {
        let troubled = |cell: &&CellReport| cell.outcome.verdict.is_trouble();
        let mut cells: Vec<_> = self.cells.iter().filter(troubled).collect();
        cells.sort_by(|a, b| {
            let worst = |cell: &CellReport| worst_change(&cell.outcome);
            b.outcome.verdict.cmp(&a.outcome.verdict).then(worst(b).total_cmp(&worst(a)))
        });
        cells
    }
}

/// The largest worsening among the metrics that can block.
fn worst_change(cell: &CellOutcome) -> f64 {
    let can_block =
        |finding: &&Finding| finding.role.can_block() && finding.status != Status::Waived;
    cell.findings.iter().filter(can_block).map(worsening).fold(0.0, f64::max)
}

/// On a log scale, so that a doubled latency and a halved throughput rank alike.
pub fn worsening(finding: &Finding) -> f64 {
    finding.metric.sign() * finding.change.map_or(0.0, |change| change.estimate.ln_1p())
}
