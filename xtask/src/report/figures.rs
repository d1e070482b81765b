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

/// No finer than an estimate deserves: "48s", "3m 20s", "2h 5m".
pub fn duration(seconds: f64) -> String {
    let step = if seconds < 600.0 { 1.0 } else { 60.0 };
    let rounded = ((seconds / step).round() * step).max(1.0);
    humantime::format_duration(std::time::Duration::from_secs(rounded as u64)).to_string()
}

pub fn time_left(seconds: Option<f64>) -> String {
    seconds.map_or("time left unknown".to_owned(), |it| format!("about {} left", duration(it)))
}

pub fn short_commit(commit: &str) -> String {
    commit.chars().take(10).collect()
}

/// Marks text as a name, whatever it holds.
pub fn name(text: &str) -> String {
    format!("`{}`", text.replace('`', "'"))
}

/// The change in the metric's own unit, where a percentage would mean little.
pub fn in_units(finding: &Finding) -> Option<String> {
    difference(&finding.metric, finding.reference?, finding.now?)
}

pub fn difference(metric: &Metric, before: f64, after: f64) -> Option<String> {
    (!metric.suits_percent(before)).then(|| signed(after - before, &metric.unit))
}

/// A finding's change with its interval, in percent or in its own unit.
pub fn change_of(finding: &Finding) -> Option<String> {
    let Some(difference) = in_units(finding) else { return finding.change.map(change) };
    let decimals = if finding.metric.floor < 1.0 || finding.metric.unit.is_empty() { 3 } else { 1 };
    let end = |fraction| Some(format!("{:+.decimals$}", amount(finding, fraction)?));
    let ends = finding.change.and_then(|change| end(change.low).zip(end(change.high)));
    Some(ends.map_or(difference.clone(), |(low, high)| format!("{difference} [{low}, {high}]")))
}

/// A tolerance or another fraction of a finding's reference, in the terms that its change is told in.
pub fn share_of(finding: &Finding, fraction: f64) -> String {
    amount(finding, fraction).map_or(percent(fraction), |it| value(it, &finding.metric.unit))
}

fn amount(Finding { metric, reference, .. }: &Finding, fraction: f64) -> Option<f64> {
    let before = reference.filter(|before| !metric.suits_percent(*before))?;
    Some(fraction * (before + metric.floor))
}

/// What is too small to show has no sign either.
fn signed(change: f64, unit: &str) -> String {
    let change = if change.abs() < 0.00005 { 0.0 } else { change };
    format!("{}{}", if change > 0.0 { "+" } else { "" }, value(change, unit))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_change_too_small_to_show_has_no_sign() {
        let shown = [1e-6, -1e-6, 2e-4].map(|change| super::signed(change, "dB"));
        assert_eq!(shown, ["0 dB", "0 dB", "+0.0002 dB"]);
    }
}
