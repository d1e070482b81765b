//! The noise of one suite on one hardware, as `calibrate` measured it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::record::{Identity, Method};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub suite: String,
    pub hardware: String,
    pub simulated: bool,
    pub date: Timestamp,
    /// Noise that was measured in one way says nothing of the other.
    pub comparison: Method,
    /// How long a start of each build took, with every cell measured on both.
    pub minutes_per_round: f64,
    pub cells: BTreeMap<String, CellNoise>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellNoise {
    pub workload: Identity,
    pub metrics: BTreeMap<String, MetricNoise>,
}

/// Standard deviations of logarithms, so 0.02 is about 2%.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct MetricNoise {
    /// From one request to the next, where that could be told.
    pub request: Option<f64>,
    /// From one server start to the next.
    pub start: f64,
    /// Of the difference between two builds in one round, from all causes.
    pub round: f64,
    pub rounds: u32,
    /// How far apart they are, if starts fall into clusters.
    pub clusters: Option<f64>,
}
