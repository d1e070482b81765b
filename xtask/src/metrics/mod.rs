//! The metric catalogue, and request records turned into values.

mod metric;

pub use metric::{Direction, Metric};
