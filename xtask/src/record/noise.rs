//! How much one metric varied when a build was measured against itself.

use serde::{Deserialize, Serialize};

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
