//! The decision when both builds were alive: pairs of fresh starts, until a slowdown is confirmed or
//! ruled out. Thresholds are set by simulation: see `examples/interleaved`.

use super::cell::{CheckState, MetricCheck, Need};

/// In standard errors. It is high because each metric of each cell is tested after every pair.
const CONFIRM: f64 = 3.5;
/// Fewer cannot show that starts vary more than was assumed.
pub const PAIRS_TO_CONFIRM: usize = 3;
pub const MAX_PAIRS: usize = 10;
/// A lone pair in which the candidate wins by this many standard errors may have had a slow base.
const TOO_GOOD: f64 = 2.5;
/// A pair is plainly slower when it is beyond the tolerance by this many errors of its requests.
const PLAIN: f64 = 2.0;
/// More requests are worth their time while their error is above this share of the starts' luck.
const REQUESTS_MATTER: f64 = 0.5;

pub fn state(check: &MetricCheck) -> CheckState {
    let series = &check.series;
    let pairs = series.paired.as_ref().map_or(0, |paired| paired.balanced.len());
    let Some(base) = series.against_base().filter(|_| pairs > 0) else {
        return CheckState::Open(Need::Round);
    };
    let is_spent = pairs >= MAX_PAIRS;
    let is_ruled_out = check.sought.is_none_or(|sought| base.estimate.upper_bound() <= sought);
    let is_tolerable = base.estimate.change <= series.tolerance
        && (pairs > 1 || base.estimate.score() > -TOO_GOOD);
    if series.is_obvious() || pairs >= PAIRS_TO_CONFIRM && series.exceeds(base, CONFIRM) {
        CheckState::Confirmed
    } else if is_ruled_out && (is_tolerable || is_spent && check.sought.is_some()) {
        CheckState::Clear
    } else if is_spent {
        CheckState::Doubtful
    } else {
        CheckState::Open(Need::Round)
    }
}

/// Whether the latest pair's requests are what keeps the question open. They are not where it is
/// plainly slower, which only more starts can confirm.
pub fn is_short_of_requests(check: &MetricCheck) -> bool {
    let Some(paired) = &check.series.paired else { return false };
    paired.pairs.last().is_some_and(|latest| {
        let is_plain = latest.change - PLAIN * latest.error > check.series.tolerance;
        latest.error > REQUESTS_MATTER * paired.luck.deviation() && !is_plain
    })
}
