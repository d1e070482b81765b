//! What the rest of the gate needs to know about one metric.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    /// As printed after a value; empty for a ratio or a count.
    pub unit: String,
    pub better: Direction,
    /// The smallest change that means anything, in the metric's unit. It is above 0 only where
    /// zero is a healthy value (underrun, stalls), whose ratios are taken on value + floor.
    /// Everywhere else a value of zero or less is invalid.
    pub floor: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    Lower,
    Higher,
    /// An amount of input or output, which should simply stay the same.
    Neither,
}
