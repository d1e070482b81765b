//! The numbers and durations in the simulator's flags.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Result, anyhow};

pub fn duration(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text).ok();
    duration
        .filter(|duration| *duration <= Duration::from_hours(24))
        .ok_or_else(|| anyhow!("expected a duration of at most a day, such as 500ms or 2s"))
}

pub fn factor(text: &str) -> Result<f64> {
    number(text, 0.001..=1000.0)
}

pub fn fraction(text: &str) -> Result<f64> {
    number(text, 0.0..=0.9)
}

fn number(text: &str, range: RangeInclusive<f64>) -> Result<f64> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| anyhow!("expected a number from {} to {}", range.start(), range.end()))
}
