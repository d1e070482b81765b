//! What a pass claims: the slowdown that was ruled out, and `must_detect`, which demands one.

use super::cell::{Cell, CheckState, MAX_ROUNDS, MAX_STARTS, MetricCheck, Need};
use super::evidence::Confirmation;
use super::series::Series;
use crate::config::Role;

/// When interleaving, a pass must rule out this many times the tolerance.
const SOUGHT: f64 = 5.0 / 3.0;
/// A throughput's tolerance is a fall, which as a slowdown can be larger than that.
const MIN_HEADROOM: f64 = 1.25;
/// No timing repeats well enough to rule out less, or to be asked to by default.
const FINEST: f64 = 0.005;
const MIN_SOUGHT: f64 = 0.01;
/// A bound of this many times its tolerance is called out.
const COARSE: f64 = 2.0;

/// Both are fractions.
#[derive(Debug, Clone, Copy)]
pub struct Claim {
    pub ruled_out: f64,
    /// The finest tolerance that its metric's bound is far above.
    pub unresolved_tolerance: Option<f64>,
}

/// `None` unless every gated speed has a bound, and there is one.
pub fn of(cells: &[Cell]) -> Option<Claim> {
    let speeds = cells.iter().flat_map(Cell::blocking).filter(|check| check.rule.metric.is_speed());
    let bounds: Vec<_> =
        speeds.map(|check| Some((bound(&check.series)?, check))).collect::<Option<_>>()?;
    let unresolved = |(bound, check): &(f64, &MetricCheck)| match check.rule.role {
        Role::Blocking { tolerance }
            if *bound > COARSE * check.series.tolerance.max(MIN_SOUGHT) =>
        {
            Some(tolerance)
        }
        _ => None,
    };
    Some(Claim {
        ruled_out: Some(bounds.iter().map(|(bound, _)| *bound).reduce(f64::max)?.exp_m1())
            .filter(|it| it.is_finite())?,
        unresolved_tolerance: bounds.iter().filter_map(unresolved).reduce(f64::min),
    })
}

/// Says for each gated speed what it must rule out. A waiver raises `must_detect` only as far as its
/// bound needs.
pub fn seek(cell: &mut Cell) {
    let (asked, is_interleaved) = (cell.must_detect, cell.is_interleaved());
    for check in cell.checks.iter_mut().filter(|check| check.rule.metric.is_speed()) {
        let Role::Blocking { tolerance } = check.rule.role else { continue };
        let usual =
            (SOUGHT * tolerance).max(MIN_SOUGHT).ln_1p().max(MIN_HEADROOM * check.series.tolerance);
        let least = if check.is_waived { usual } else { 0.0 };
        let asked = asked.map(|size| size.ln_1p().max(least));
        check.sought = asked.or(is_interleaved.then_some(usual));
    }
}

/// Reopens each question that stands clear without having ruled out what it must.
pub fn demand(cell: &mut Cell) {
    let means = cell.means;
    for check in &mut cell.checks {
        if check.state == CheckState::Clear && shortfall(check).is_some() {
            check.state = match means {
                Confirmation::Repeats if check.series.starts.len() < MAX_STARTS => {
                    CheckState::Open(Need::Repeat)
                }
                Confirmation::BaseBuild if check.series.rounds.len() < MAX_ROUNDS => {
                    CheckState::Open(Need::Round)
                }
                _ => CheckState::Doubtful,
            };
        }
    }
}

/// What was ruled out and what had to be, as fractions, if that was not enough.
pub fn shortfall(check: &MetricCheck) -> Option<(f64, f64)> {
    let (bound, sought) = bound(&check.series).zip(check.sought)?;
    (bound > sought).then(|| (bound.exp_m1(), sought.exp_m1()))
}

fn bound(series: &Series) -> Option<f64> {
    Some(series.with_sampling(series.contrast()?).estimate.upper_bound().max(FINEST.ln_1p()))
}
