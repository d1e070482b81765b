//! How long cells will take, going by how long they took.

use std::time::Duration;

use super::Baseline;
use crate::config::Cell;

impl Baseline {
    /// One pass over the cell, with its warm-up; `None` if the baseline has not timed it.
    pub fn time_for(&self, cell: &Cell) -> Option<Duration> {
        let runs = self.cells.get(&cell.id)?;
        let requests = f64::from(cell.workload.requests);
        let then = runs.workload.get("requests").and_then(|count| count.parse().ok());
        let each_s = runs.sample("duration")?.median() / then.unwrap_or(requests);
        // Warm-up is a closed loop, even before an open one: its waves each take one latency.
        let waves = f64::from(cell.warmup.div_ceil(cell.workload.width()));
        let warmup_s = match runs.sample("median_e2el_ms") {
            Some(latency_ms) => waves * latency_ms.median() / 1000.0,
            None => each_s * f64::from(cell.warmup),
        };
        Duration::try_from_secs_f64(each_s * requests + warmup_s).ok()
    }

    /// From launching the server until it is ready.
    pub fn time_to_start(&self) -> Option<Duration> {
        let startups = self.cells.values().filter_map(|cell| cell.sample("startup_s"));
        let typical = crate::stats::Sample::new(startups.map(|sample| sample.median()))?;
        Duration::try_from_secs_f64(typical.median()).ok()
    }
}
