//! The decision on a score. Its noise is mostly the luck of the rows that were asked, which asking
//! them again does not reduce: any change to the numerics flips some answers for good.

use super::cell::{CheckState, Need};
use super::evidence::Confirmation;
use super::series::Series;

/// In standard errors of two samples of other rows. Both sides have the same rows, so chance
/// reaches these bars far more seldom than they suggest.
const SUSPECT: f64 = 2.0;
const CONFIRM: f64 = 3.0;
/// A few ruined rows are noise to a standard error. A score that they make this much worse, as a
/// difference of levels, is a suspect all the same.
const GROSS: f64 = 1.0;
/// Speech is sampled, and a transcriber has accidents, so one measurement confirms nothing.
const MIN_RUNS: usize = 2;
const MAX_RUNS: usize = 3;

pub fn state(series: &Series, means: Confirmation) -> CheckState {
    let is_suspect =
        |change: f64, score: f64| change > series.tolerance && (score > SUSPECT || change > GROSS);
    let contrast = series.contrast();
    let Some(worse) = contrast.filter(|it| is_suspect(it.estimate.change, it.estimate.score()))
    else {
        return CheckState::Clear;
    };
    if worse.runs >= MIN_RUNS && worse.estimate.score() > CONFIRM {
        CheckState::Confirmed
    } else if worse.runs >= MAX_RUNS {
        CheckState::Doubtful
    } else {
        CheckState::Open(if means == Confirmation::BaseBuild { Need::Round } else { Need::Repeat })
    }
}
