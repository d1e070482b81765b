//! The steps of one search for a cell's capacity.

use serde::{Deserialize, Serialize};

use super::Values;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// Loads are requests a second, and otherwise concurrent requests.
    pub is_rate: bool,
    pub limits: Vec<CurveLimit>,
    /// In the order taken.
    pub steps: Vec<LoadStep>,
    pub capacity: Option<f64>,
}

/// An objective that bounded the load.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CurveLimit {
    pub metric: String,
    pub unit: String,
    pub limit: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadStep {
    pub load: f64,
    pub outcome: StepOutcome,
    /// Of the limits' metrics alone.
    pub values: Values,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepOutcome {
    Held,
    Missed,
    /// More requests failed than the case allows.
    Failed,
    /// The load generator fell behind, so the step says nothing of the server.
    Distorted,
}
