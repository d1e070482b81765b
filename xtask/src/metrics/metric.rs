//! What the rest of the gate needs to know about one metric.

use serde::{Deserialize, Serialize};

use crate::record::Values;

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

impl Metric {
    /// Its value among `values`, unless that is absent or invalid.
    pub fn valid_in(&self, values: &Values) -> Option<f64> {
        values.get(&self.name).copied().filter(|value| self.is_valid(*value))
    }

    /// Whether it is a speed or a time, and so never zero when healthy.
    pub(crate) fn is_speed(&self) -> bool {
        self.floor == 0.0 && self.better != Direction::Neither && self.unit != "MiB"
    }

    /// What turns a rise into a worsening: 1, or -1 where higher is better.
    pub(crate) fn sign(&self) -> f64 {
        if self.better == Direction::Higher { -1.0 } else { 1.0 }
    }

    /// The logarithm of its value in `after` over that in `before`.
    pub(crate) fn log_ratio(&self, before: &Values, after: &Values) -> Option<f64> {
        Some((self.valid_in(after)? + self.floor).ln() - (self.valid_in(before)? + self.floor).ln())
    }

    pub(crate) fn is_valid(&self, value: f64) -> bool {
        value.is_finite() && value >= 0.0 && value + self.floor > 0.0
    }
}
