//! The decision when nothing can be measured again.
//!
//! Real nightlies have heavy tails: one metric of one cell can be several times its usual value
//! for a night. So a sign must be overwhelming, or be borne out by other metrics or other cells,
//! to be a regression. Thresholds are in standard errors, and sizes are ratios.

use std::collections::BTreeMap;

use super::cell::{Cell, CheckState, MetricCheck};
use super::series::Series;
use super::steps::has_moved;
use crate::config::Role;

/// Signs that agree make a regression; hints that agree leave doubt.
const SIGN: f64 = 3.0;
const HINT: f64 = 2.0;
/// Every doubling of the matrix doubles the chances of a stray sign, and raises the bars that one
/// cell must clear alone.
const PER_DOUBLING: f64 = 0.4;
/// A cell's metrics that agree must together be this far out, and this much slower.
const CELL_BAR: f64 = 4.0;
const CELL_SIZE: f64 = 1.18;
/// A gross value is this far out, and this much slower than the baseline's slowest run.
const GROSS_BAR: f64 = 10.0;
const GROSS_SIZE: f64 = 2.0;

pub fn decide(cells: &mut [Cell]) {
    let stray = PER_DOUBLING * (cells.len() as f64).log2();
    let columns = columns(cells);
    for cell in cells {
        let in_cell = cell_agreement(cell, stray);
        for check in &mut cell.checks {
            check.state = match (check.rule.role, columns.get(&check.rule.metric.name)) {
                (Role::Blocking { .. }, Some(column)) => {
                    let borne_out = in_cell.max(column.agreement).min(strength(&check.series));
                    borne_out.max(alone(&check.series, column, stray))
                }
                (Role::Amount, _) if check.series.contrast().is_some_and(has_moved) => {
                    CheckState::Doubtful
                }
                _ => CheckState::Clear,
            };
        }
    }
}

/// What the matrix as a whole says about one metric.
struct Column {
    agreement: CheckState,
    /// How far past the slowest run one value must be to need no support. The rarer gross values
    /// are among the cells, the likelier it is that one is an accident.
    overwhelming: f64,
    /// The highest score among the baseline's own runs, in any cell. Noise reaches that far.
    precedent: f64,
}

fn columns(cells: &[Cell]) -> BTreeMap<String, Column> {
    let mut by_metric: BTreeMap<&str, Vec<&MetricCheck>> = BTreeMap::new();
    let sound = cells.iter().filter(|cell| cell.evidence.distortion().is_none());
    for check in sound.flat_map(Cell::blocking) {
        if check.series.against_baseline().is_some() {
            by_metric.entry(&check.rule.metric.name).or_default().push(check);
        }
    }
    let column = |checks: &[&MetricCheck]| {
        let all: Vec<&Series> = checks.iter().map(|check| &check.series).collect();
        let gross = all.iter().filter(|series| is_gross(series)).count();
        let precedents = all.iter().filter_map(|series| {
            let history = series.history.as_ref()?;
            Some((history.worst - history.level) / series.against_baseline()?.estimate.error)
        });
        Column {
            agreement: agreement(checks.iter().copied().filter(|check| !check.is_waived)),
            overwhelming: (GROSS_SIZE * (all.len() as f64 / gross as f64).sqrt()).ln(),
            precedent: precedents.fold(0.0, f64::max),
        }
    };
    by_metric.into_iter().map(|(name, all)| (name.to_owned(), column(&all))).collect()
}

fn cell_agreement(cell: &Cell, stray: f64) -> CheckState {
    let Some((pooled, _)) = &cell.pooled else { return CheckState::Clear };
    let Some(stored) = pooled.against_baseline() else { return CheckState::Clear };
    let large = stored.estimate.change > CELL_SIZE.ln();
    let together = if large && pooled.surely_exceeds(stored, CELL_BAR + stray) {
        CheckState::Confirmed
    } else if pooled.exceeds(stored, if large { HINT } else { SIGN } + stray) {
        CheckState::Doubtful
    } else {
        CheckState::Clear
    };
    together.min(agreement(cell.poolable().filter(|check| !check.stands_alone)))
}

/// The strength that at least two of them reach, and at least half.
fn agreement<'a>(checks: impl Iterator<Item = &'a MetricCheck<'a>>) -> CheckState {
    let mut strengths: Vec<CheckState> = checks.map(|check| strength(&check.series)).collect();
    strengths.sort_by(|a, b| b.cmp(a));
    let quorum = strengths.len().div_ceil(2).max(2);
    strengths.get(quorum - 1).copied().unwrap_or(CheckState::Clear)
}

/// What a value would amount to if others bore it out.
fn strength(series: &Series) -> CheckState {
    match series.against_baseline() {
        Some(stored) if series.surely_exceeds(stored, SIGN) => CheckState::Confirmed,
        Some(stored) if series.exceeds(stored, HINT) => CheckState::Doubtful,
        _ => CheckState::Clear,
    }
}

/// What it amounts to with no support.
fn alone(series: &Series, column: &Column, stray: f64) -> CheckState {
    let Some(stored) = series.against_baseline() else { return CheckState::Clear };
    let unheard_of = series.exceeds(stored, column.precedent.max(SIGN + stray));
    let thin = series.history.as_ref().is_some_and(|history| history.is_thin());
    let unresolved = thin && series.is_coarse() && series.exceeds(stored, 0.0);
    if is_gross(series) && past_worst(series) > column.overwhelming {
        CheckState::Confirmed
    } else if unheard_of || unresolved || is_gross(series) {
        CheckState::Doubtful
    } else {
        CheckState::Clear
    }
}

fn is_gross(series: &Series) -> bool {
    past_worst(series) > GROSS_SIZE.ln()
        && series.against_baseline().is_some_and(|stored| series.surely_exceeds(stored, GROSS_BAR))
}

fn past_worst(series: &Series) -> f64 {
    let both = series.history.as_ref().zip(series.against_baseline());
    both.map_or(0.0, |(history, stored)| history.level + stored.estimate.change - history.worst)
}
