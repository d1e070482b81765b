//! Differences between two things that were measured side by side.

use super::outliers::spread;
use super::{Estimate, Sample, Scatter};

/// The share at each end that a typical difference leaves out.
const TRIMMED: f64 = 0.2;
/// With this many in each order, what going first does is taken out.
const ENOUGH_OF_AN_ORDER: usize = 4;
/// In standard deviations from the median. A pair beyond it met with an accident.
const REACH: f64 = 2.5;

/// The typical one of some differences, which are given by which of the two went first.
pub fn typical(by_order: [&[f64]; 2]) -> Option<Estimate> {
    if by_order.iter().any(|order| order.len() < ENOUGH_OF_AN_ORDER) {
        return trimmed_mean(&by_order.concat());
    }
    let (one, other) = (trimmed_mean(by_order[0])?, trimmed_mean(by_order[1])?);
    Some(Estimate {
        change: one.change.midpoint(other.change),
        error: one.error.hypot(other.error) / 2.0,
        freedom: one.freedom + other.freedom,
    })
}

/// With Tukey and McLaughlin's standard error, which is 0 for a single value.
fn trimmed_mean(values: &[f64]) -> Option<Estimate> {
    let sample = Sample::new(values.iter().copied())?;
    let (all, cut) = (sample.sorted(), (TRIMMED * sample.sorted().len() as f64) as usize);
    let kept = &all[cut..all.len() - cut];
    let pulled_in: Vec<f64> =
        all.iter().map(|it| it.clamp(kept[0], kept[kept.len() - 1])).collect();
    let (scatter, count) = (Scatter::of(&pulled_in), kept.len() as f64);
    let variance = scatter.deviation().powi(2) * scatter.freedom / (count * (count - 1.0));
    Some(Estimate {
        change: kept.iter().sum::<f64>() / count,
        error: if kept.len() > 1 { variance.sqrt() } else { 0.0 },
        freedom: count - 1.0,
    })
}

/// What several pairs say together. Each has its own error, and all have the `luck` of their starts.
/// Pairs that disagree by more than that widen the error.
pub fn combined(pairs: &[Estimate], luck: Scatter) -> Option<Estimate> {
    let changes = Sample::new(pairs.iter().map(|pair| pair.change))?;
    let weighted = |pair: &Estimate| {
        let deviation = luck.deviation().hypot(pair.error);
        // It takes three to tell which is the odd one.
        let reach =
            if pairs.len() < 3 { f64::INFINITY } else { REACH * deviation.max(spread(&changes)) };
        let middle = changes.median();
        (pair.change.clamp(middle - reach, middle + reach), deviation.powi(-2))
    };
    let pairs: Vec<(f64, f64)> = pairs.iter().map(weighted).collect();
    let total: f64 = pairs.iter().map(|(_, weight)| weight).sum();
    let change = pairs.iter().map(|(change, weight)| change * weight).sum::<f64>() / total;
    let squares: f64 = pairs.iter().map(|(own, weight)| weight * (own - change).powi(2)).sum();
    let freedom = luck.freedom + pairs.len() as f64 - 1.0;
    Some(Estimate { change, error: ((luck.freedom + squares) / freedom / total).sqrt(), freedom })
}

/// The narrowest gap between clusters, if the values fall into some that are far apart beside both
/// their own width and `error`.
pub fn cluster_gap(values: &[f64], error: f64) -> Option<f64> {
    const MIN_GAP: f64 = 0.03;
    const MIN_RATIO: f64 = 6.0;
    const MIN_FREEDOM: f64 = 2.0;
    let sample = Sample::new(values.iter().copied())?;
    let gaps = || sample.sorted().windows(2).map(|next| next[1] - next[0]);
    let widest = gaps().fold(0.0, f64::max);
    let clusters = sample.sorted().chunk_by(|low, high| high - low < widest / 2.0);
    let within = clusters.map(Scatter::of).fold(Scatter::default(), |all, one| all + one);
    let gap = gaps().filter(|gap| *gap >= widest / 2.0).fold(widest, f64::min);
    let is_apart = gap > MIN_GAP.max(MIN_RATIO * within.deviation().max(error));
    (within.freedom >= MIN_FREEDOM && is_apart).then_some(gap)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(changes: &[f64]) -> Estimate {
        let pair = |&change: &f64| Estimate { change, error: 0.0, freedom: 0.0 };
        combined(&Vec::from_iter(changes.iter().map(pair)), Scatter::assumed(0.02, 6.0)).unwrap()
    }

    #[test]
    fn neither_a_spike_nor_going_first_moves_a_typical_difference() {
        let found = typical([&[0.15, 0.15, 0.15, 0.15, 3.0], &[-0.05; 5]]).unwrap();
        assert!((found.change - 0.05).abs() < 1e-12 && found.error < 1e-12, "{found:?}");
        assert!(typical([&[], &[]]).is_none());
    }

    #[test]
    fn pairs_that_disagree_widen_the_error_and_one_accident_is_pulled_in() {
        assert!((pairs(&[0.3]).error - 0.02).abs() < 1e-12);
        assert!(pairs(&[-0.1, 0.1]).error > 2.0 * pairs(&[0.0, 0.0]).error);
        assert!((pairs(&[0.0, 0.0, 0.0, 0.0, 2.0]).change - 0.01).abs() < 1e-12);
    }

    #[test]
    fn clusters_are_told_from_a_wide_scatter() {
        let gap = cluster_gap(&[0.2, 0.0, -0.2, 0.01, 0.21, -0.01], 0.005).unwrap();
        assert!((gap - 0.19).abs() < 1e-12);
        assert_eq!(cluster_gap(&[0.2, 0.05, -0.2, 0.11, -0.04, -0.1], 0.005), None);
        assert_eq!(cluster_gap(&[0.2, 0.0], 0.005), None);
    }
}
