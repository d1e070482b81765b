//! How long the parts of a run will take, going by how long they took.

use std::collections::BTreeMap;

use super::{Baseline, BaselinePass};
use crate::config::Cell;
use crate::metrics::CELL_TIME;
use crate::stats::median;

/// In seconds.
#[derive(Debug, Clone, Default)]
pub struct Times {
    /// Before the first server.
    pub setup: f64,
    /// What each server costs outside its cells.
    pub start: f64,
    /// Of those that were timed.
    pub cells: BTreeMap<String, f64>,
}

impl Baseline {
    pub fn times(&self, cells: &[Cell]) -> Times {
        let usual = |time: fn(&BaselinePass) -> Option<f64>| {
            median(self.runs.iter().filter_map(time).filter(|it| is_plausible(*it)))
        };
        let startups = self.cells.values().filter_map(|cell| cell.sample("startup_s"));
        let startup = median(startups.map(|it| it.median())).filter(|it| is_plausible(*it));
        let timed = cells.iter().filter_map(|it| Some((it.id.clone(), self.seconds_for(it)?)));
        Times {
            setup: usual(|pass| pass.setup_s).unwrap_or(0.0),
            start: usual(|pass| pass.overhead_s).or(startup).unwrap_or(0.0),
            cells: timed.collect(),
        }
    }

    /// One pass over the cell, with its warm-up; `None` if the baseline has not timed it.
    pub fn seconds_for(&self, cell: &Cell) -> Option<f64> {
        let runs = self.cells.get(&cell.id)?;
        let requests = f64::from(cell.workload.requests);
        let then = runs.workload.get("requests").and_then(|count| count.parse().ok());
        let then = then.unwrap_or(requests);
        let each_s = runs.sample("duration")?.median() / then;
        // Warm-up is a closed loop, even before an open one: its waves each take one latency.
        let waves = f64::from(cell.warmup.div_ceil(cell.workload.width()));
        let seconds = match (runs.sample(CELL_TIME), runs.sample("median_e2el_ms")) {
            (Some(whole), _) => whole.median() + each_s * (requests - then),
            (None, Some(latency_ms)) => each_s * requests + waves * latency_ms.median() / 1000.0,
            (None, None) => each_s * (requests + f64::from(cell.warmup)),
        };
        is_plausible(seconds).then_some(seconds)
    }
}

/// A baseline can be edited by hand.
fn is_plausible(seconds: f64) -> bool {
    (0.0..1e9).contains(&seconds)
}
