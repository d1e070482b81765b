//! What was decided. These types are stored in `verdict.json`, so their fields are public contract.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::config::{Objective, Role};
use crate::metrics::Metric;
use crate::record::Failure;

/// Ordered so that when cells disagree the greatest wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    NoBaseline,
    Inconclusive,
    Regressed,
    Failed,
    Error,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: Verdict,
    pub cells: Vec<CellOutcome>,
    /// Caveats about the decision as a whole, as full sentences, each with its remedy.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellOutcome {
    pub id: String,
    pub verdict: Verdict,
    /// Why, in one short clause; empty for a plain pass.
    pub reason: String,
    /// Successful requests in one measurement.
    pub requests: u32,
    /// How many times the candidate was measured.
    pub measurements: u32,
    pub failures: Vec<Failure>,
    /// One for each rule of the policy that has something to show.
    pub findings: Vec<Finding>,
    pub objectives: Vec<ObjectiveCheck>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub metric: Metric,
    pub role: Role,
    pub status: Status,
    pub basis: Basis,
    pub reference: Option<f64>,
    /// How many server starts `reference` rests on.
    pub reference_runs: u32,
    pub now: Option<f64>,
    pub change: Option<Change>,
    /// The smallest worsening that would most likely be caught, as a fraction.
    pub detectable: Option<f64>,
}

/// What `reference` was taken from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Baseline,
    BaseBuild,
}

/// now / reference − 1, whichever direction is better, with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Within the tolerance or the noise.
    Same,
    /// Better by more than both.
    Improved,
    /// Looked worse, but not when measured again.
    Cleared,
    /// Worse than the baseline, but so is the base build on this machine.
    BaseSlowToo,
    /// Beyond the tolerance, but within the bound of a waiver.
    Waived,
    /// An advisory metric that is worse by more than both tolerance and noise.
    Worse,
    /// Looks worse, and was neither confirmed nor cleared.
    Suspect,
    Regressed,
    /// An amount of output that moved.
    Moved,
    /// Absent, not finite, or not positive.
    Invalid,
    /// Nothing to compare with.
    New,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ObjectiveCheck {
    pub objective: Objective,
    pub value: Option<f64>,
    pub met: bool,
}

impl Verdict {
    /// Whether it needs attention. Lacking a baseline is no cell's fault.
    pub(crate) fn is_trouble(self) -> bool {
        self > Self::NoBaseline
    }
}

impl Finding {
    /// Of its change, on a log scale: the same for a doubling as for a halving.
    pub(crate) fn size(&self) -> f64 {
        self.change.map_or(0.0, |change| change.estimate.ln_1p().abs())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pass => "pass",
            Self::NoBaseline => "no-baseline",
            Self::Inconclusive => "inconclusive",
            Self::Regressed => "regressed",
            Self::Failed => "failed",
            Self::Error => "error",
        })
    }
}
