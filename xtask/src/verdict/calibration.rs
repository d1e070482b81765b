//! The noise that rounds of one build against itself show, and what it leaves room to catch.

use std::collections::BTreeMap;

use super::cell::{Cell, MetricCheck};
use super::noise::mean;
use super::paired::{MAX_PAIRS, PAIRS_TO_CONFIRM};
use super::sampling::request_spread;
use crate::record::MetricNoise;
use crate::stats::median;
use crate::stats::paired::cluster_gap;

/// A few rounds cannot show that starts vary less than this.
const MIN_START_NOISE: f64 = 0.003;
/// A slowdown of this many standard errors is confirmed nine times in ten, and as often ruled out
/// where there is none.
const CAUGHT: f64 = 5.0;
const RULED_OUT: f64 = 3.3;

pub type ByMetric = BTreeMap<String, MetricNoise>;

/// What the gate assumes of a cell. Among many cells some look quiet by luck, and would cause the
/// false alarms, so none is believed to be quieter than the typical one.
pub fn believed(own: &ByMetric, typical: &BTreeMap<String, f64>) -> ByMetric {
    let raised = |(metric, noise): (&String, &MetricNoise)| {
        let start = typical.get(metric).map_or(noise.start, |it| it.max(noise.start));
        (metric.clone(), MetricNoise { start, ..*noise })
    };
    own.iter().map(raised).collect()
}

/// By metric, the median cell's noise between starts.
pub fn typical<'a>(cells: impl IntoIterator<Item = &'a ByMetric>) -> BTreeMap<String, f64> {
    let mut starts: BTreeMap<&String, Vec<f64>> = BTreeMap::new();
    for (metric, noise) in cells.into_iter().flatten() {
        starts.entry(metric).or_default().push(noise.start);
    }
    starts.into_iter().filter_map(|(metric, all)| Some((metric.clone(), median(all)?))).collect()
}

pub fn noise_of(cell: &Cell) -> ByMetric {
    let named =
        |check: &MetricCheck| Some((check.rule.metric.name.clone(), of_metric(cell, check)?));
    cell.blocking().filter_map(named).collect()
}

fn of_metric(cell: &Cell, check: &MetricCheck) -> Option<MetricNoise> {
    let (series, first) = (&check.series, cell.evidence.of_candidate().next()?);
    let (changes, errors): (Vec<f64>, Vec<f64>) = match &series.paired {
        Some(paired) => paired.pairs.iter().map(|pair| (pair.change, pair.error)).unzip(),
        None => series.rounds.iter().map(|(base, candidate)| (candidate - base, 0.0)).unzip(),
    };
    // The true difference is 0, so nothing is spent on estimating it.
    let root_mean_square = |all: &[f64]| mean(&Vec::from_iter(all.iter().map(|it| it * it))).sqrt();
    let (seen, of_requests) = (root_mean_square(&changes), root_mean_square(&errors));
    let start = ((seen.powi(2) - of_requests.powi(2)) / 2.0).sqrt().max(MIN_START_NOISE);
    (changes.len() > 1).then(|| MetricNoise {
        request: match series.paired {
            Some(_) => Some(of_requests * (f64::from(first.completed) / 2.0).sqrt()),
            None => request_spread(&check.rule.metric, first),
        },
        start,
        round: (2.0 * start.powi(2) + of_requests.powi(2)).sqrt(),
        rounds: changes.len() as u32,
        clusters: cluster_gap(&changes, of_requests),
    })
}

impl MetricNoise {
    /// The slowdown that so many rounds would most likely catch, as a fraction.
    pub fn caught_in(&self, rounds: usize) -> f64 {
        (CAUGHT * self.round / (rounds as f64).sqrt()).exp_m1()
    }

    /// The rounds that it takes to rule `slowdown` out and to confirm it; `None` if that is more
    /// than a run spends.
    pub fn rounds_for(&self, slowdown: f64) -> Option<(usize, usize)> {
        let rounds = |bar: f64| (bar * self.round / slowdown.ln_1p()).powi(2).ceil() as usize;
        let to_confirm = rounds(CAUGHT).max(PAIRS_TO_CONFIRM);
        (to_confirm <= MAX_PAIRS).then(|| (rounds(RULED_OUT).max(1), to_confirm))
    }
}
