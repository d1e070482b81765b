//! `--shard I/N`: each job takes its share of the cells, on one server.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};

use crate::config::Cell;
use crate::record::Shard;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ShardChoice {
    /// From 1.
    pub index: u32,
    pub count: u32,
}

impl ShardChoice {
    /// A Buildkite step with `parallelism`, which counts its jobs from 0.
    pub fn of_buildkite() -> Result<Option<Self>> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let Some((job, count)) =
            variable("BUILDKITE_PARALLEL_JOB").zip(variable("BUILDKITE_PARALLEL_JOB_COUNT"))
        else {
            return Ok(None);
        };
        let share = || Self::new(job.parse::<u32>()?.saturating_add(1), count.parse()?);
        Ok(Some(
            share().context("BUILDKITE_PARALLEL_JOB and its count make no shard; give --shard")?,
        ))
    }

    pub fn new(index: u32, count: u32) -> Result<Self> {
        ensure!(count <= Shard::MAX_COUNT, "there can be at most {} shards", Shard::MAX_COUNT);
        ensure!((1..=count).contains(&index), "shards count from 1 to N, as in 1/3, 2/3 and 3/3");
        Ok(Self { index, count })
    }

    /// What the manifest records, so that a merge can tell whether it is whole. One of one is no shard.
    pub fn describe(self, cells: &[Cell]) -> Option<Shard> {
        let matrix = cells.iter().map(|cell| cell.id.clone()).collect();
        (self.count > 1).then_some(Shard { index: self.index, count: self.count, matrix })
    }

    /// The cells of this share. Every job works out the same split, from the same expected times.
    pub fn take(
        self,
        cells: &[Cell],
        expected_s: impl Fn(&Cell) -> Option<f64>,
    ) -> BTreeSet<String> {
        let timed = Vec::from_iter(cells.iter().map(|cell| (cell, expected_s(cell))));
        let whole = Vec::from_iter(costs(&timed).into_iter().map(|cost| (cost, 1)));
        let (owners, _) = deal(&whole, self.count);
        let mine = cells.iter().zip(owners).filter(|(_, shards)| shards.contains(&self.index));
        mine.map(|(cell, _)| cell.id.clone()).collect()
    }
}

impl FromStr for ShardChoice {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        let (index, count) = numbers.context("write it as I/N, such as 2/3")?;
        Self::new(index, count)
    }
}

/// A cell that no baseline has timed is costed by its waves of requests, at the others' pace.
pub fn costs(cells: &[(&Cell, Option<f64>)]) -> Vec<f64> {
    let waves = |cell: &Cell| {
        f64::from(cell.workload.requests + cell.warmup) / f64::from(cell.workload.width())
    };
    let timed = cells.iter().filter_map(|(cell, seconds)| Some(((*seconds)?, waves(cell))));
    let (seconds, timed_waves) =
        timed.fold((0.0, 0.0), |sum, cell| (sum.0 + cell.0, sum.1 + cell.1));
    let pace = if seconds > 0.0 { seconds / timed_waves } else { 1.0 };
    cells.iter().map(|(cell, seconds)| seconds.unwrap_or(waves(cell) * pace)).collect()
}

/// Each of `work` is a size, and how many shards take a part of that size. The largest goes first,
/// to the shards that have least so far. Returns the shards of each, from 1, and the heaviest load.
pub fn deal(work: &[(f64, usize)], count: u32) -> (Vec<BTreeSet<u32>>, f64) {
    let mut order = Vec::from_iter(0..work.len());
    order.sort_by(|&a, &b| work[b].0.total_cmp(&work[a].0));
    let mut owners = vec![BTreeSet::new(); work.len()];
    let mut loads = Vec::from_iter((1..=count).map(|shard| (0.0_f64, shard)));
    for at in order {
        let (size, parts) = work[at];
        loads.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        for (load, shard) in &mut loads[..parts] {
            *load += size;
            owners[at].insert(*shard);
        }
    }
    (owners, loads.iter().map(|(load, _)| *load).fold(0.0, f64::max))
}

#[cfg(test)]
mod tests {
    use super::deal;

    fn split(costs: &[f64], count: u32) -> Vec<u32> {
        let whole = Vec::from_iter(costs.iter().map(|cost| (*cost, 1)));
        deal(&whole, count).0.into_iter().flatten().collect()
    }

    #[test]
    fn shards_get_equal_time_rather_than_equal_numbers() {
        assert_eq!(split(&[10.0, 60.0, 20.0, 30.0], 2), [2, 1, 2, 2]);
        assert_eq!(split(&[5.0, 5.0], 3), [1, 2]);
    }
}
