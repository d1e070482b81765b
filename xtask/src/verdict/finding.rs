//! What is shown for one metric of one cell.

use super::cell::{Cell, CheckState, MetricCheck};
use super::evidence::Confirmation;
use super::outcome::{Basis, Change, Finding, Status};
use super::series::{Contrast, Series, level, ratio, value_at};
use super::steps::looked_worse;
use crate::config::Role;
use crate::metrics::Metric;
use crate::record::Purpose;
use crate::stats::Sample;

/// In standard errors. Neither call is checked by a repeat, and an improvement invites a new
/// baseline, so both bars are high.
const WORSE_BAR: f64 = 3.0;
pub const IMPROVED_BAR: f64 = 4.0;
/// A slowdown of this many standard errors is caught far more often than not.
const DETECTABLE: f64 = 3.0;
const DETECTABLE_IN_ONE_PASS: f64 = 5.0;

/// `None` when there is nothing to show.
pub fn finding(cell: &Cell, check: &MetricCheck) -> Option<Finding> {
    let (metric, role, series) = (&check.rule.metric, check.rule.role, &check.series);
    let measured = || cell.evidence.of_candidate().map(|measurement| &measurement.values);
    let value = |level: f64| value_at(metric, level);
    let history = series.history.as_ref();
    let mut finding = Finding {
        metric: metric.clone(),
        role,
        status: Status::Invalid,
        basis: Basis::Baseline,
        reference: history.map(|history| value(history.level)),
        reference_runs: history.map_or(0, |history| history.runs as u32),
        now: None,
        change: None,
        detectable: None,
    };
    measured().next()?;
    if let Some(invalid) = measured().find(|values| level(metric, values).is_none()) {
        finding.now = invalid.get(&metric.name).copied().filter(|value| value.is_finite());
        let of_base = cell.evidence.taken_for(Purpose::Base);
        let of_base = Sample::new(of_base.filter_map(|taken| metric.valid_in(&taken.values)));
        if let Some(values) = of_base.filter(|_| history.is_none()) {
            (finding.basis, finding.reference) = (Basis::BaseBuild, Some(values.median()));
            finding.reference_runs = values.sorted().len() as u32;
        }
        let missed = role.can_block() || finding.reference.is_some();
        return missed.then_some(finding);
    }
    let Some(contrast) = series.contrast() else {
        let values = Sample::new(measured().filter_map(|values| values.get(&metric.name).copied()));
        let now = values.map(|values| values.median());
        return Some(Finding { status: Status::New, now, ..finding });
    };
    Some(Finding {
        status: status(cell, check, contrast),
        basis: contrast.basis,
        reference: Some(value(contrast.reference)),
        reference_runs: contrast.reference_runs as u32,
        now: Some(value(contrast.reference + contrast.estimate.change)),
        change: Some(change(metric, contrast)),
        detectable: role.tolerance().map(|_| detectable(check, contrast, cell.means)),
        ..finding
    })
}

fn status(cell: &Cell, check: &MetricCheck, contrast: Contrast) -> Status {
    let series = &check.series;
    let measured_once = series.starts.len() + series.rounds.len() < 2;
    let beyond = series.exceeds(contrast, 0.0);
    match (check.rule.role, cell.state_of(check)) {
        (Role::Informs, _) | (Role::Amount, CheckState::Clear) => Status::Same,
        (Role::Amount, _) => Status::Moved,
        (_, CheckState::Confirmed) => Status::Regressed,
        (_, CheckState::Doubtful) => Status::Suspect,
        (_, CheckState::Open(_)) if beyond => Status::Suspect,
        (_, CheckState::Open(_)) => Status::Same,
        _ if has_improved(series, contrast) => Status::Improved,
        (Role::Advisory { .. }, _) if series.surely_exceeds(contrast, WORSE_BAR) => Status::Worse,
        (Role::Advisory { .. }, _) => Status::Same,
        _ if measured_once || !looked_worse(series) => Status::Same,
        _ if series.is_base_slow() => Status::BaseSlowToo,
        _ => Status::Cleared,
    }
}

/// Against the baseline, it is its fastest run that must be beaten. A lone run may itself have
/// been the accident.
fn has_improved(series: &Series, contrast: Contrast) -> bool {
    let to_beat = match (&series.history, contrast.basis) {
        (Some(history), Basis::Baseline) if history.runs < 2 => return false,
        (Some(history), Basis::Baseline) => history.best,
        _ => contrast.reference,
    };
    let gain = to_beat - contrast.reference - contrast.estimate.change;
    gain > series.tolerance.max(IMPROVED_BAR * contrast.estimate.error)
}

pub fn change(metric: &Metric, contrast: Contrast) -> Change {
    let estimate = contrast.estimate;
    let at = |offset: f64| ratio(metric, estimate.change + offset) - 1.0;
    let ends = (at(-estimate.margin()), at(estimate.margin()));
    Change { estimate: at(0.0), low: ends.0.min(ends.1), high: ends.0.max(ends.1) }
}

/// The screen is the narrow door: what it lets pass is never looked at again, unless it must be.
fn detectable(check: &MetricCheck, contrast: Contrast, means: Confirmation) -> f64 {
    let (metric, series) = (&check.rule.metric, &check.series);
    if let Some(sought) = check.sought.filter(|_| check.state != CheckState::Doubtful) {
        return sought.max(series.tolerance).exp_m1();
    }
    let bar = if means == Confirmation::SinglePass { DETECTABLE_IN_ONE_PASS } else { DETECTABLE };
    let error =
        series.at_screen().filter(|_| series.paired.is_none()).unwrap_or(contrast).estimate.error;
    (ratio(metric, series.tolerance.max(bar * error)) - 1.0).abs()
}
