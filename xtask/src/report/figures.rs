//! Numbers and names as people read them.

use crate::metrics::Metric;
use crate::verdict::{Change, Finding};

pub const ABSENT: &str = "–";

/// About four significant digits, with its unit.
pub fn value(value: f64, unit: &str) -> String {
    let decimals = match value.abs() {
        size if size >= 1000.0 || size == 0.0 => 0,
        size if size >= 100.0 => 1,
        size if size >= 1.0 => 2,
        size if size >= 0.1 => 3,
        _ => 4,
    };
    let gap = if unit.is_empty() || unit == "×" { "" } else { " " };
    format!("{value:.decimals$}{gap}{unit}")
}

pub fn optional(figure: Option<f64>, unit: &str) -> String {
    figure.map_or(ABSENT.to_owned(), |figure| value(figure, unit))
}

/// A fraction as a signed percentage.
pub fn delta(fraction: f64) -> String {
    let percent = fraction * 100.0;
    match percent.abs() {
        size if size < 0.05 => "0.0%".to_owned(),
        size if size < 100.0 => format!("{percent:+.1}%"),
        _ => format!("{percent:+.0}%"),
    }
}

pub fn change(change: Change) -> String {
    let bound = |fraction: f64| format!("{:+}", (fraction * 100.0).round() + 0.0);
    format!("{} [{}, {}]", delta(change.estimate), bound(change.low), bound(change.high))
}

/// A fraction as a percentage without needless digits.
pub fn percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1000.0).round() / 10.0)
}

/// "1 cell", "2 cells".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(0) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

pub fn short_commit(commit: &str) -> String {
    commit.chars().take(10).collect()
}

/// Marks text as a name, whatever it holds.
pub fn name(text: &str) -> String {
    format!("`{}`", text.replace('`', "'"))
}

/// The change in the metric's own unit, where the reference is too near zero for a percentage to
/// mean anything.
pub fn from_zero(finding: &Finding) -> Option<String> {
    difference(&finding.metric, finding.reference?, finding.now?)
}

pub fn difference(metric: &Metric, before: f64, after: f64) -> Option<String> {
    let sign = if after > before { "+" } else { "" };
    (before < metric.floor).then(|| format!("{sign}{}", value(after - before, &metric.unit)))
}
