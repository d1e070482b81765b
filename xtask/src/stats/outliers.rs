//! Finds the runs that lie far from the rest.

use std::f64::consts::SQRT_2;

use super::Sample;

/// How many robust standard deviations from the middle make an outlier.
const REACH: f64 = 3.0;
/// Turns a median absolute deviation into a standard deviation, for normal data.
const MAD_TO_DEVIATION: f64 = 1.4826;
/// A few runs can agree by luck, so the spread of their logarithms is padded by this over √n.
const LUCK: f64 = 0.07;

/// The positions of the runs whose ratio to the median is far out, on either side. It takes three
/// runs to tell which is the odd one. Values that are not positive have no ratio and are skipped.
pub fn outliers(runs: &[f64]) -> Vec<usize> {
    let logs = || runs.iter().map(|run| run.ln());
    let Some(sample) = Sample::new(logs()).filter(|sample| sample.sorted().len() >= 3) else {
        return Vec::new();
    };
    let (middle, reach) = (sample.median(), REACH * padded_spread(&sample));
    let is_far = |log: f64| log.is_finite() && (log - middle).abs() > reach;
    logs().enumerate().filter(|(_, log)| is_far(*log)).map(|(index, _)| index).collect()
}

/// The logarithm above which a run is an outlier. Where runs are `known` to vary by some standard
/// deviation, two are enough to tell, and the lower is trusted: accidents only slow a run down.
pub fn high_fence(logs: &[f64], known: Option<f64>) -> f64 {
    let Some(sample) = Sample::new(logs.iter().copied()) else { return f64::INFINITY };
    match (known, sample.sorted().len()) {
        (None, ..3) => f64::INFINITY,
        (None, _) => sample.median() + REACH * padded_spread(&sample),
        (Some(known), ..3) => sample.min() + REACH * known * SQRT_2,
        (Some(known), _) => sample.median() + REACH * spread(&sample).max(known),
    }
}

fn padded_spread(logs: &Sample) -> f64 {
    spread(logs).hypot(LUCK / (logs.sorted().len() as f64).sqrt())
}

pub(super) fn spread(logs: &Sample) -> f64 {
    let middle = logs.median();
    let distances = Sample::new(logs.sorted().iter().map(|log| (log - middle).abs()));
    MAD_TO_DEVIATION * distances.map_or(0.0, |distances| distances.median())
}

#[cfg(test)]
mod tests {
    use super::outliers;

    #[test]
    fn far_runs_are_found_on_both_sides() {
        assert_eq!(outliers(&[184.0, 93.0, 94.0, 86.0, 119.0]), [0]);
        assert_eq!(outliers(&[100.0, 101.0, 50.0, 99.0, 200.0]), [2, 4]);
    }

    #[test]
    fn luck_and_too_few_runs_make_no_outlier() {
        assert!(outliers(&[100.0, 100.0, 100.0, 104.0]).is_empty());
        assert!(outliers(&[100.0, 300.0]).is_empty());
        assert!(outliers(&[0.0, f64::NAN, 100.0, 101.0, 102.0]).is_empty());
    }
}
