//! One metric's differences in the pairs of starts that were interleaved, and their noise.

use std::f64::consts::SQRT_2;

use super::evidence::CellEvidence;
use super::terms::Terms;
use crate::metrics::{Direction, Metric};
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
    /// Whether each build had devices of its own.
    pub apart: bool,
}

impl Pairs {
    /// `None` unless there are rounds, and the blocks of each show this metric.
    pub fn read(cell: &CellEvidence, metric: &Metric, terms: &Terms) -> Option<Self> {
        let sign = if metric.better == Direction::Higher { -1.0 } else { 1.0 };
        let pair = |taken: &Measurement| {
            let pairing = terms.pairs.get(&taken.start)?;
            let seen = pairing.differences.get(&metric.name)?;
            // A block's requests share a queue, so they count for more than one and less than all.
            let independent = (f64::from(pairing.blocks) * f64::from(taken.completed)).sqrt();
            let assumed = REQUEST_NOISE.0 / independent.max(1.0).sqrt();
            let error = Scatter::assumed(seen.error, seen.freedom)
                + Scatter::assumed(assumed, REQUEST_NOISE.1);
            Some(Estimate {
                change: sign * seen.change,
                error: error.deviation(),
                freedom: error.freedom,
            })
        };
        let pairs: Vec<Estimate> =
            cell.taken_for(Purpose::Candidate).map(pair).collect::<Option<_>>()?;
        let (start, weight) =
            terms.noise.get(&metric.name).map_or(START_NOISE, |it| (it.start, it.rounds.into()));
        let apart = terms.pairs.values().any(|pairing| pairing.apart);
        (!pairs.is_empty()).then(|| Self {
            pairs,
            luck: Scatter::assumed(SQRT_2 * start, weight),
            apart,
        })
    }
}
