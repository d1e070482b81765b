//! A bar for a person; for a CI log, a plain line now and then.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::config::Cell;
use crate::metrics::Metric;
use crate::record::Measurement;
use crate::report::{console, figures};

/// Often enough that a long wait does not look like a hang.
const LINE_EVERY: Duration = Duration::from_secs(60);

pub struct Meter {
    label: String,
    total: usize,
    unit: &'static str,
    bar: Option<ProgressBar>,
    last_line: Instant,
}

impl Meter {
    /// For a wait of unknown length.
    pub fn waiting(label: &str) -> Self {
        if !console::has_person() {
            console::tell(label);
        }
        Self::new(label, 0, "{spinner} {msg} {elapsed}")
    }

    pub fn requests(label: &str, total: usize) -> Self {
        Self::new(label, total, "  {msg} {bar:30} {pos}/{len} {elapsed}")
    }

    pub fn seconds(label: &str, total: Duration) -> Self {
        let mut meter =
            Self::new(label, total.as_secs() as usize, "  {msg} {bar:30} {pos}/{len} s");
        meter.unit = "s";
        meter
    }

    fn new(label: &str, total: usize, template: &str) -> Self {
        let bar = console::has_person().then(|| {
            let style =
                ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
            let bar = ProgressBar::new(total as u64)
                .with_style(style)
                .with_message(console::one_line(label));
            bar.enable_steady_tick(Duration::from_millis(200));
            bar
        });
        Self {
            label: console::one_line(label),
            total,
            unit: "requests",
            bar,
            last_line: Instant::now(),
        }
    }

    pub fn set(&mut self, done: usize) {
        match &self.bar {
            Some(bar) => bar.set_position(done as u64),
            None if self.last_line.elapsed() >= LINE_EVERY => {
                self.last_line = Instant::now();
                console::tell(&format!("  {}: {done} of {} {}", self.label, self.total, self.unit));
            }
            None => {}
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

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
