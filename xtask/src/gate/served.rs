//! What the server says of itself, added to a measurement, and how much of it a baseline keeps.

use super::cell::Measured;
use crate::config::Cell;
use crate::metrics::{self, Statistic};
use crate::record::Activity;

impl Measured {
    pub fn with_activity(mut self, cell: &Cell, activity: &Activity) -> Self {
        let outputs = cell.workload.outputs();
        let applies =
            |name: &str| metrics::look_up(name).is_some_and(|e| e.is_produced_by(outputs));
        let values = metrics::server_values(activity).into_iter();
        let measurement = &mut self.measurement;
        measurement.values.extend(values.filter(|(name, _)| applies(name)));
        measurement.failures.extend(metrics::skipped_audio(activity).filter(|_| outputs.audio));
        measurement.stages = metrics::stage_names(&self.requests, activity);
        self.warnings.extend(activity.was_reset.then(|| {
            let id = &cell.id;
            format!("The server's counters fell during `{id}`, so its own figures are left out.")
        }));
        self
    }
}

/// Of the many figures about stages and the server, a baseline needs only those that explain a
/// regression.
pub fn is_detail(metric: &str) -> bool {
    let ends_with_any = |ends: &[&str]| ends.iter().any(|end| metric.ends_with(end));
    match Statistic::split(metric) {
        Some((statistic, series)) if series.starts_with("stage_") => {
            statistic != Statistic::Median
                || !ends_with_any(&["_first_packet_share_ms", "_gen_time_ms", "_engine_tpot_ms"])
        }
        Some((_, series)) => series == "partial_steady_rtf",
        None if metric.starts_with("server_stage_") => false,
        None => metric.starts_with("server_") && metric != "server_e2el_ms",
    }
}
