//! A bar for a person; for a CI log, a plain line now and then.

use crate::config::Cell;
use crate::console;
use crate::metrics::Metric;
use crate::record::Measurement;
use crate::report::figures;

/// The line that stays once a cell is measured.
pub fn summary(cell: &Cell, measurement: &Measurement) -> String {
    let failed: u32 = measurement.failures.iter().map(|failure| failure.requests).sum();
    let mut parts = vec![format!("{} ok", measurement.completed)];
    parts.extend((failed > 0).then(|| format!("{failed} failed")));
    let figure = |metric: &Metric| {
        let value = measurement.values.get(&metric.name)?;
        Some(format!("{} {}", metric.name, figures::value(*value, &metric.unit)))
    };
    let of_probe = crate::metrics::of_probe(cell.workload.outputs());
    let metrics = of_probe.iter().chain(cell.policy.rules.iter().map(|rule| &rule.metric));
    parts.extend(metrics.filter_map(figure).take(2));
    format!("  {}: {}", console::one_line(&cell.id), parts.join(", "))
}
