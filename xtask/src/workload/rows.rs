//! Which of a dataset's rows each phase of a cell sends.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{below, seeded};
use crate::config::{Cell, Row};
use crate::record::Phase;

/// Each cell has an order of its own, so that it finds little of another's in the server's caches.
pub fn order(cell: &Cell, mut rows: Vec<Arc<Row>>, shuffle: bool) -> Vec<Arc<Row>> {
    if !shuffle {
        return rows;
    }
    let mut rng = seeded(cell.workload.seed, &format!("{} rows", cell.id));
    for last in (1..rows.len()).rev() {
        rows.swap(last, below(last + 1, &mut rng));
    }
    // Every video is asked about once before any is asked about again.
    let mut uses = BTreeMap::new();
    let mut turn = |row: &Arc<Row>| match row.all_media().next() {
        Some(media) => *uses.entry(media.clone()).and_modify(|n| *n += 1).or_insert(0_u32),
        None => 0,
    };
    let mut turns: Vec<_> = rows.into_iter().map(|row| (turn(&row), row)).collect();
    turns.sort_by_key(|(turn, _)| *turn);
    turns.into_iter().map(|(_, row)| row).collect()
}

/// The first rows are measured, the next warm up, and the rest stand in during repeats.
pub fn choose<'a>(
    cell: &Cell,
    rows: &'a [Arc<Row>],
    phase: Phase,
    prompt_set: u32,
) -> Vec<&'a Arc<Row>> {
    let (requests, warmup) = (cell.workload.requests as usize, cell.warmup as usize);
    let (measured, rest) = rows.split_at(requests.min(rows.len()));
    let (warming, spare) = rest.split_at(warmup.min(rest.len()));
    let (chosen, count): (Vec<_>, _) = match phase {
        Phase::Warmup if warming.is_empty() => (measured.iter().rev().collect(), warmup),
        Phase::Warmup => (warming.iter().collect(), warmup),
        _ => (stand_ins(measured, spare, prompt_set), requests),
    };
    chosen.into_iter().cycle().take(count).collect()
}

/// Each stand-in is of the same subtask, which keeps the mix. When those run out, they go round.
fn stand_ins<'a>(
    measured: &'a [Arc<Row>],
    spare: &'a [Arc<Row>],
    prompt_set: u32,
) -> Vec<&'a Arc<Row>> {
    let mut pools: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in measured {
        pools.entry(&row.subtask).or_default().push(row);
    }
    let mut next: BTreeMap<_, _> =
        pools.iter().map(|(subtask, pool)| (*subtask, pool.len() * prompt_set as usize)).collect();
    for row in spare {
        pools.entry(&row.subtask).or_default().push(row);
    }
    let stand_in = |row: &'a Arc<Row>| {
        let (pool, position) = (&pools[&row.subtask], next.entry(&row.subtask).or_default());
        *position += 1;
        pool[(*position - 1) % pool.len()]
    };
    measured.iter().map(stand_in).collect()
}
