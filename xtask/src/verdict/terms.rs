//! What is known of one cell beside its evidence.

use std::collections::{BTreeMap, BTreeSet};

use crate::record::{MetricNoise, Pairing};

#[derive(Debug, Clone, Default)]
pub struct Terms {
    /// The metrics whose tolerance is a waiver's bound. Each is judged alone, so that its bound
    /// widens nothing else.
    pub waived: BTreeSet<String>,
    /// Those of them that share one bound with the cell's other speeds, and so are still pooled.
    pub waived_together: BTreeSet<String>,
    pub must_detect: Option<f64>,
    /// By metric, from `calibrate`.
    pub noise: BTreeMap<String, MetricNoise>,
    /// By the candidate's start.
    pub pairs: BTreeMap<u32, Pairing>,
}
