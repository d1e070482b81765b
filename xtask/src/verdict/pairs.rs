//! One metric's differences in the pairs of starts that were interleaved, and their noise.

use std::f64::consts::SQRT_2;

use super::evidence::CellEvidence;
use super::terms::Terms;
use crate::metrics::Metric;
use crate::record::{Measurement, Purpose};
use crate::stats::{Estimate, Scatter};

/// Until `calibrate` has measured it: how much starts vary, and how many pairs that belief is worth.
const START_NOISE: (f64, f64) = (0.015, 6.0);
/// The same for the difference in one request, since a few blocks can agree by luck.
const REQUEST_NOISE: (f64, f64) = (0.04, 2.0);

#[derive(Debug, Clone)]
pub struct Pairs {
    /// Signed so that higher is worse, each with the error of its requests.
    pub pairs: Vec<Estimate>,
    /// What the luck of two starts adds to a pair.
    pub luck: Scatter,
    /// Those that can decide: on two sets of devices, only a swap cancels what sets them apart.
    pub balanced: Vec<Estimate>,
}

impl Pairs {
    /// `None` unless there are rounds, and the blocks of each show this metric.
    pub fn read(cell: &CellEvidence, metric: &Metric, terms: &Terms) -> Option<Self> {
        let pair = |taken: &Measurement| {
            let pairing = terms.pairs.get(&taken.start)?;
            let seen = pairing.differences.get(&metric.name)?;
            // A block's requests share a queue, so they count for more than one and less than all.
            let independent = (f64::from(pairing.blocks) * f64::from(taken.completed)).sqrt();
            let assumed = REQUEST_NOISE.0 / independent.max(1.0).sqrt();
            let error = Scatter::assumed(seen.error, seen.freedom)
                + Scatter::assumed(assumed, REQUEST_NOISE.1);
            Some(Estimate {
                change: metric.sign() * seen.change,
                error: error.deviation(),
                freedom: error.freedom,
            })
        };
        let pairs: Vec<Estimate> =
            cell.taken_for(Purpose::Candidate).map(pair).collect::<Option<_>>()?;
        let (start, weight) =
            terms.noise.get(&metric.name).map_or(START_NOISE, |it| (it.start, it.rounds.into()));
        let placed = cell
            .taken_for(Purpose::Candidate)
            .map(|taken| terms.pairs[&taken.start].on_second_devices);
        let balanced = balanced(&Vec::from_iter(placed.zip(pairs.iter().copied())));
        (!pairs.is_empty()).then(|| Self {
            pairs,
            luck: Scatter::assumed(SQRT_2 * start, weight),
            balanced,
        })
    }
}

fn balanced(pairs: &[(Option<Purpose>, Estimate)]) -> Vec<Estimate> {
    let placed = |wanted| pairs.iter().filter(move |(on, _)| *on == wanted).map(|(_, pair)| *pair);
    let swapped = placed(Some(Purpose::Base)).zip(placed(Some(Purpose::Candidate)));
    placed(None).chain(swapped.flat_map(<[Estimate; 2]>::from)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_on_two_sets_of_devices_counts_only_with_its_swap() {
        let pair = |on, change| (Some(on), Estimate { change, error: 0.0, freedom: 1.0 });
        let all =
            [pair(Purpose::Base, 0.1), pair(Purpose::Base, 0.2), pair(Purpose::Candidate, -0.1)];
        assert!(balanced(&all[..2]).is_empty());
        assert!(balanced(&all).iter().map(|pair| pair.change).eq([0.1, -0.1]));
    }
}
