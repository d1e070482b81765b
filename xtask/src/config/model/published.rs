//! Published figures that a case is shown beside. They never gate.

use serde::{Deserialize, Serialize};

use crate::metrics::Metric;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PublishedFigure {
    pub metric: Metric,
    pub value: f64,
    pub source: String,
}
