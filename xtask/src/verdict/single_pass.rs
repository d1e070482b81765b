//! The decision when nothing can be measured again.
//!
//! Real nightlies have heavy tails: one metric of one cell can be several times its usual value
//! for a night. So a sign must be overwhelming, or be borne out by other metrics or other cells,
//! to be a regression. Bars are in standard errors, and sizes are ratios.

use super::cell::{Cell, Gauge};
use super::evidence::Means;
use super::series::Series;
use super::stages::{self, Standing};
use crate::config::Role;

/// A sign: enough to bear out another, and to leave a one-cell run in doubt.
const SIGN: f64 = 3.0;
/// Every doubling of the matrix doubles the chances of a stray sign, and raises the bar for doubt.
const PER_DOUBLING: f64 = 0.4;
/// Most of a cell's metrics show a sign, and together they are this far out and this much slower.
const CELL_BAR: f64 = 4.0;
const CELL_SIZE: f64 = 1.18;
/// One metric is this far out, and this much slower than the baseline's slowest run.
const OVERWHELMING_BAR: f64 = 10.0;
const OVERWHELMING_SIZE: f64 = 2.0;

pub fn decide(cells: &mut [Cell]) {
    let doubt = SIGN + PER_DOUBLING * (cells.len() as f64).log2();
    let widespread = widespread(cells);
    for cell in cells {
        let whole_cell = is_slow_throughout(cell);
        for gauge in &mut cell.gauges {
            gauge.standing = match gauge.rule.role {
                Role::Blocking { .. } => {
                    let borne_out = whole_cell || widespread.contains(&gauge.rule.metric.name);
                    speed(&gauge.series, borne_out, doubt)
                }
                Role::Amount => stages::amount(&gauge.series, Means::SinglePass),
                Role::Advisory { .. } | Role::Informs => Standing::Clear,
            };
        }
    }
}

fn speed(series: &Series, borne_out: bool, doubt: f64) -> Standing {
    let (Some(history), Some(stored)) = (&series.history, series.against_baseline()) else {
        return Standing::Clear;
    };
    let past_worst = history.level + stored.estimate.change - history.worst;
    let overwhelming =
        series.surely_exceeds(stored, OVERWHELMING_BAR) && past_worst > OVERWHELMING_SIZE.ln();
    let unresolved = series.is_coarse() && history.is_thin() && series.exceeds(stored, 0.0);
    if overwhelming || (borne_out && shows_sign(series)) {
        Standing::Confirmed
    } else if unresolved || (series.exceeds(stored, doubt) && past_worst > series.tolerance) {
        Standing::Doubtful
    } else {
        Standing::Clear
    }
}

fn shows_sign(series: &Series) -> bool {
    series.against_baseline().is_some_and(|stored| series.surely_exceeds(stored, SIGN))
}

fn is_slow_throughout(cell: &Cell) -> bool {
    let Some((pooled, _)) = &cell.pooled else { return false };
    let Some(stored) = pooled.against_baseline() else { return false };
    let far = pooled.surely_exceeds(stored, CELL_BAR) && stored.estimate.change > CELL_SIZE.ln();
    far && agree(cell.blocking())
}

/// The metrics that show a sign in cell after cell.
fn widespread(cells: &[Cell]) -> Vec<String> {
    let gauges = || cells.iter().flat_map(Cell::blocking);
    let names = gauges().map(|gauge| &gauge.rule.metric.name);
    let is_wide = |name: &&String| agree(gauges().filter(|gauge| gauge.rule.metric.name == **name));
    names.filter(is_wide).cloned().collect()
}

/// Whether at least two of them, and at least half, show a sign.
fn agree<'a>(gauges: impl Iterator<Item = &'a Gauge<'a>>) -> bool {
    let compared = gauges.filter(|gauge| gauge.series.against_baseline().is_some());
    let signs: Vec<bool> = compared.map(|gauge| shows_sign(&gauge.series)).collect();
    let count = signs.iter().filter(|sign| **sign).count();
    count >= 2 && 2 * count >= signs.len()
}
