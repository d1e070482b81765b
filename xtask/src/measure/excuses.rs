//! Failed requests that need not fail their cell: which they are, and how they are reported.

use super::Measured;
use crate::config::{Cell, FailureRate, Tally};
use crate::metrics::Playback;
use crate::record::{Failure, RequestRecord};
use crate::report::figures;
use crate::stats::median;
use crate::verdict::{FailureCount, Ruling};

/// A stream that failed after this many times the usual audio had missed its end token.
const RUNAWAY_LENGTH: f64 = 1.5;

/// Marks the failures of a kind that the rate covers. A time-out ends its phase, so it never is.
pub fn mark(requests: &mut [&mut RequestRecord], rate: FailureRate) {
    let length = |record: &RequestRecord| Some(Playback::of(&record.response)?.duration_ms);
    let whole = requests.iter().filter(|record| record.response.is_completed());
    let usual = median(whole.filter_map(|record| length(record)));
    for record in requests.iter_mut().filter(|r| r.failure().is_some() && !r.timed_out()) {
        let ran_away =
            length(record).zip(usual).is_some_and(|(own, usual)| own > RUNAWAY_LENGTH * usual);
        record.excusable = rate.most > 0.0 && (ran_away || !rate.only_runaways);
    }
}

/// Whether failed requests call for measuring the cell again, and what to tell the user of them.
pub struct Excuse {
    pub again: bool,
    pub note: String,
}

/// `None` if a failure is of a kind that no rate covers.
pub fn tally(requests: &[RequestRecord]) -> Option<Tally> {
    let mut failed = requests.iter().filter(|record| record.failure().is_some());
    let sent = requests.iter().map(RequestRecord::count).sum();
    let tally = Tally { failed: failed.clone().count() as u32, sent };
    failed.all(|record| record.excusable).then_some(tally)
}

/// Counts the requests, and takes from the measurement the failures that do not stand.
/// `place` says which server they were sent to.
pub fn review(
    count: &mut FailureCount,
    cell: &Cell,
    measured: &mut Measured,
    place: &str,
    can_repeat: bool,
) -> Option<Excuse> {
    let Measured { measurement, requests, .. } = measured;
    let has_other_fault = measurement.failures.iter().any(|failure| failure.requests == 0);
    let taken @ Tally { sent, .. } = tally(requests).filter(|_| !has_other_fault)?;
    let ruling = count.add(&cell.case, &cell.id, cell.failure_rate, taken);
    let reason = requests.iter().find_map(RequestRecord::failure)?;
    let what =
        if cell.failure_rate.only_runaways { "talked on, and then failed" } else { "failed" };
    let allowed =
        format!("the {} that max_failure_rate allows", figures::percent(cell.failure_rate.most));
    if let Ruling::TooMany(Tally { failed, sent }) = ruling {
        let reason = format!("{failed} of {sent} requests {what}, clearly more than {allowed}");
        measurement.failures.push(Failure { reason, requests: 0 });
        return None;
    }
    measurement.failures.clear();
    let again = ruling == Ruling::MeasureAgain && can_repeat && !super::probes::is_long(cell);
    let outcome =
        if again { "the cell is measured again" } else { "the figures rest on the others" };
    let note = format!(
        "{} of {sent} requests of `{}` {what} on {place}: {reason}. That is not clearly more than \
         {allowed}, so {outcome}.",
        taken.failed, cell.id
    );
    Some(Excuse { again, note })
}
