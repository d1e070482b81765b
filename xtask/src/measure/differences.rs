//! How far the candidate is from the base, and how sure the blocks are of it.

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::blocks::{self, Answers};
use super::cell;
use crate::config::Cell;
use crate::metrics::{Metric, Statistic};
use crate::record::{Difference, Values};
use crate::stats::paired::typical;

/// How many random halves of the blocks show the error of a figure that rests on them all.
const HALVES: usize = 16;

/// One block, as both builds answered it.
pub struct Turn<'a> {
    /// The base's, then the candidate's.
    pub answers: [&'a Answers; 2],
    pub base_first: bool,
}

/// For each metric of the cell's policy that its requests show.
pub fn differences(cell: &Cell, turns: &[Turn]) -> BTreeMap<String, Difference> {
    let whole = values(cell, &Vec::from_iter(turns));
    let each: Vec<[Values; 2]> = turns.iter().map(|turn| values(cell, &[turn])).collect();
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut half = || {
        let mut chosen =
            rand::seq::index::sample(&mut random, turns.len(), turns.len() / 2).into_vec();
        chosen.sort_unstable();
        values(cell, &Vec::from_iter(chosen.into_iter().map(|at| &turns[at])))
    };
    let halves: Vec<[Values; 2]> = (0..HALVES).map(|_| half()).collect();
    let difference = |metric: &Metric| match Statistic::split(&metric.name) {
        // The same prompt on both sides cancels, which it would not between two medians.
        Some((Statistic::Median, _)) => block_by_block(metric, turns, &each),
        _ => as_a_whole(metric, &whole, &halves, turns.len()),
    };
    let metrics = cell.policy.rules.iter().map(|rule| &rule.metric);
    metrics.filter_map(|metric| Some((metric.name.clone(), difference(metric)?))).collect()
}

fn block_by_block(metric: &Metric, turns: &[Turn], each: &[[Values; 2]]) -> Option<Difference> {
    let [one, other] = [true, false].map(|base_first| {
        let in_order = turns.iter().zip(each).filter(|(turn, _)| turn.base_first == base_first);
        Vec::from_iter(in_order.filter_map(|(_, values)| change(metric, values)))
    });
    typical([&one, &other]).map(Difference::from)
}

/// A half of a sample strays from the whole as far as the whole does from the truth.
fn as_a_whole(
    metric: &Metric,
    whole: &[Values; 2],
    halves: &[[Values; 2]],
    blocks: usize,
) -> Option<Difference> {
    let whole = change(metric, whole)?;
    let strays: Vec<f64> =
        halves.iter().filter_map(|half| Some((change(metric, half)? - whole).powi(2))).collect();
    let error = (strays.iter().sum::<f64>() / strays.len().max(1) as f64).sqrt();
    Some(Difference { change: whole, error, freedom: strays.len().min(blocks - 1) as f64 })
}

fn change(metric: &Metric, [base, candidate]: &[Values; 2]) -> Option<f64> {
    metric.log_ratio(base, candidate)
}

fn values(cell: &Cell, turns: &[&Turn]) -> [Values; 2] {
    [0, 1].map(|side| {
        let mut values =
            cell::values(cell, &blocks::join(turns.iter().map(|turn| turn.answers[side])));
        cell.policy.derive(&mut values);
        values
    })
}
