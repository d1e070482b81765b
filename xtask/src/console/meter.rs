//! A bar for a person; for a CI log, a plain line now and then.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::{has_person, one_line, tell};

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
        if !has_person() {
            tell(label);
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
        let bar = has_person().then(|| {
            let style =
                ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
            let bar =
                ProgressBar::new(total as u64).with_style(style).with_message(one_line(label));
            bar.enable_steady_tick(Duration::from_millis(200));
            bar
        });
        Self { label: one_line(label), total, unit: "requests", bar, last_line: Instant::now() }
    }

    pub fn set(&mut self, done: usize) {
        match &self.bar {
            Some(bar) => bar.set_position(done as u64),
            None if self.last_line.elapsed() >= LINE_EVERY => {
                self.last_line = Instant::now();
                tell(&format!("  {}: {done} of {} {}", self.label, self.total, self.unit));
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
