//! The error that comes from which requests were sent, as a difference of levels.

use super::evidence::CellEvidence;
use super::noise::mean;
use crate::metrics::{self, Metric};
use crate::record::{Measurement, Purpose, Values};

/// Below this many requests, which of them happened to be slow can decide a median. With more,
/// their spread mostly reflects the prompts, which every run shares.
pub const FEW_REQUESTS: u32 = 8;
/// A median's standard error over a mean's, for normal data.
const MEDIAN_ERROR: f64 = 1.25;

pub fn sampling_error(metric: &Metric, measurement: &Measurement) -> Option<f64> {
    if !(1..FEW_REQUESTS).contains(&measurement.completed) {
        return None;
    }
    Some(
        MEDIAN_ERROR * request_spread(metric, measurement)?
            / f64::from(measurement.completed).sqrt(),
    )
}

/// The standard deviation between requests, as a share of their mean.
pub fn request_spread(metric: &Metric, measurement: &Measurement) -> Option<f64> {
    let spread = |series: &str| {
        let get = |statistic: &str| measurement.values.get(&format!("{statistic}_{series}"));
        let middle = get("mean").or(get("median"))?;
        // The slowest of a handful lies about one standard deviation above their mean.
        let deviation = get("std").copied().or_else(|| Some(get("p99")? - middle))?;
        Some(deviation / (middle + metric.floor)).filter(|spread| spread.is_finite())
    };
    // A throughput has no spread of its own, and follows the requests' durations.
    let own = metric.name.split_once('_').and_then(|(_, series)| spread(series));
    Some(own.or_else(|| spread("e2el_ms"))?.max(0.0))
}

/// Of a difference between the candidate's score and its reference's, with its degrees of freedom.
pub fn luck_of_rows(metric: &Metric, cell: &CellEvidence) -> Option<(f64, f64)> {
    let name = metrics::standard_error_of(&metric.name);
    let error =
        |values: &Values| Some(values.get(&name)? / (metric.valid_in(values)? + metric.floor));
    let typical = |errors: Vec<f64>| (!errors.is_empty()).then(|| mean(&errors));
    let own = typical(cell.of_candidate().filter_map(|taken| error(&taken.values)).collect())?;
    let of_base = cell.taken_for(Purpose::Base).filter_map(|taken| error(&taken.values));
    let stored = || typical(cell.reference.iter().filter_map(|run| error(&run.values)).collect());
    let reference = typical(of_base.collect()).or_else(stored).unwrap_or(own);
    let requests = cell.of_candidate().next()?.completed;
    Some((own.hypot(reference), f64::from(requests.max(2) - 1)))
}
