//! The noise of one suite on one hardware, as `calibrate` measured it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::record::{Identity, Method, MetricNoise};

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
