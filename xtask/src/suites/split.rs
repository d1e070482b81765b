//! Spreading suites over shards. Each part of a suite loads its model, so a suite is cut only where
//! that ends the whole run clearly sooner.

use std::collections::BTreeSet;

use super::Share;
use crate::config::Cell;
use crate::session;
use crate::stats::median;

#[derive(Debug, Clone, Copy)]
pub struct Cost {
    /// What each part pays again. Unknown until some suite has a baseline.
    start: Option<f64>,
    work: f64,
    cells: usize,
}

/// In seconds. What no baseline has timed is costed like the rest.
pub fn costs(shares: &[Share]) -> Vec<Cost> {
    let times = |share: &Share| Some(share.timed_by.as_ref()?.times(&share.suite.cells));
    let times = Vec::from_iter(shares.iter().map(times));
    let start_of = |times: &crate::baseline::Times| times.setup + times.start;
    let usual_start = median(times.iter().flatten().map(start_of));
    let cells = shares.iter().zip(&times).flat_map(|(share, times)| {
        let timed = move |cell: &Cell| times.as_ref()?.cells.get(&cell.id).copied();
        share.suite.cells.iter().map(move |cell| (cell, timed(cell)))
    });
    let mut seconds = session::costs(&Vec::from_iter(cells)).into_iter();
    let cost = |(share, times): (&Share, &Option<_>)| {
        let (start, cells) =
            (times.as_ref().map(start_of).or(usual_start), share.suite.cells.len());
        Cost { start, work: seconds.by_ref().take(cells).sum(), cells }
    };
    shares.iter().zip(&times).map(cost).collect()
}

/// The shards of each suite, from 1.
pub fn spread(costs: &[Cost], count: u32) -> Vec<BTreeSet<u32>> {
    let mut parts = vec![1; costs.len()];
    loop {
        let (owners, longest) = place(costs, &parts, count);
        let can_be_cut = |at: &usize| parts[*at] < costs[*at].cells.min(count as usize);
        let size = |at: &usize| costs[*at].of_part(parts[*at]);
        let largest =
            (0..costs.len()).filter(can_be_cut).max_by(|a, b| size(a).total_cmp(&size(b)));
        let Some(largest) = largest else { return owners };
        let has_idle_shard = parts.iter().sum::<usize>() < count as usize;
        parts[largest] += 1;
        let saved = longest - place(costs, &parts, count).1;
        if !has_idle_shard && costs[largest].start.is_none_or(|start| saved <= start) {
            return owners;
        }
    }
}

fn place(costs: &[Cost], parts: &[usize], count: u32) -> (Vec<BTreeSet<u32>>, f64) {
    let sized = costs.iter().zip(parts).map(|(cost, &parts)| (cost.of_part(parts), parts));
    session::deal(&Vec::from_iter(sized), count)
}

impl Cost {
    fn of_part(self, parts: usize) -> f64 {
        self.start.unwrap_or(0.0) + self.work / parts as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shards(start: Option<f64>, works: &[f64], count: u32) -> Vec<Vec<u32>> {
        let costs = Vec::from_iter(works.iter().map(|&work| Cost { start, work, cells: 3 }));
        spread(&costs, count).into_iter().map(Vec::from_iter).collect()
    }

    #[test]
    fn whole_suites_are_spread_by_time() {
        assert_eq!(shards(Some(100.0), &[300.0, 50.0, 60.0], 2), [[1], [2], [2]]);
        assert_eq!(shards(None, &[900.0, 5.0, 6.0], 2), [[1], [2], [2]]);
    }

    #[test]
    fn a_suite_is_cut_for_an_idle_shard_or_to_save_more_than_its_start() {
        assert_eq!(shards(None, &[9.0, 5.0], 3), [vec![2, 3], vec![1]]);
        assert_eq!(shards(Some(100.0), &[3000.0, 50.0], 2), [vec![1, 2], vec![1]]);
        assert_eq!(shards(Some(100.0), &[500.0, 50.0], 2), [[1], [2]]);
        assert_eq!(shards(None, &[9.0], 5), [[1, 2, 3]]);
    }
}
