//! Cutting a cell's requests into blocks, and joining the answers into one timeline again.
//!
//! Under load, a block is sent between padding that stands for its neighbours, so that its requests
//! meet the queue and the batches that they would in one unbroken pass.

use std::ops::Range;
use std::time::Duration;

use crate::config::{Cell, Load};
use crate::record::{Phase, RequestRecord};
use crate::workload::{Prompt, RequestPlan};

/// A block's length, in times the requests that are in flight at once.
const WAVES: usize = 3;
/// Each costs a new connection, and a look at the machine.
const MAX_BLOCKS: usize = 64;

/// Positions among a pass's requests.
#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    pub measured: Range<usize>,
    /// Those and the padding.
    sent: Range<usize>,
}

/// One build's answers to a block, timed from the block's beginning.
#[derive(Clone)]
pub struct Answers {
    pub records: Vec<RequestRecord>,
    /// Until the next block would have begun.
    span_ms: f64,
}

/// How many requests overlap, going by the time that one took in the warm-up. It is 0 where none do.
pub fn overlap(cell: &Cell, latency_s: Option<f64>) -> usize {
    let workload = &cell.workload;
    (match workload.load {
        Load::Closed { concurrency: 1 } if workload.session.turns() == 1 => 0,
        // Whole sessions, so that a request is the turn that it would be in an unbroken pass.
        Load::Closed { concurrency } => concurrency * workload.session.turns(),
        Load::Open { rate, concurrency: cap, .. } => {
            let in_flight = latency_s.map(|latency_s| (rate * latency_s).ceil() as u32);
            // A server that cannot keep up has a queue that grows to the end, and so no steady state.
            let steady = in_flight.filter(|in_flight| *in_flight < workload.width());
            steady.or(cap).unwrap_or(workload.requests)
        }
    }) as usize
}

/// Whole waves each, and an even number unless there is only room for one.
pub fn cut(requests: usize, overlap: usize) -> Vec<Block> {
    let wave = overlap.max(1);
    let waves = (requests / wave).max(1);
    let wanted = if overlap == 0 { waves } else { (waves / WAVES).next_multiple_of(2).max(2) };
    let count = wanted.min(waves).min(MAX_BLOCKS);
    let edge = |block: usize| if block == count { requests } else { block * waves / count * wave };
    let block = |block: usize| {
        let measured = edge(block)..edge(block + 1);
        Block {
            sent: measured.start.saturating_sub(overlap)..requests.min(measured.end + overlap),
            measured,
        }
    };
    (0..count).map(block).collect()
}

/// How many blocks a pass over the cell has, and how many requests it sends for each that counts.
pub fn cost(cell: &Cell, latency_s: Option<f64>) -> (u32, f64) {
    let requests = cell.workload.requests.max(1);
    let blocks = cut(requests as usize, overlap(cell, latency_s));
    let padding: usize = blocks.iter().map(Block::padding).sum();
    (blocks.len() as u32, 1.0 + padding as f64 / f64::from(requests + cell.warmup))
}

impl Block {
    pub fn padding(&self) -> usize {
        self.sent.len() - self.measured.len()
    }

    /// Its part of `whole`, which keeps its schedule.
    pub fn plan(&self, whole: &RequestPlan, padding: &[Prompt]) -> RequestPlan {
        let (before, after) = padding.split_at(self.padding_before());
        let arrivals = whole.arrivals.as_ref().map(|all| {
            let origin = if self.sent.start == 0 { Duration::ZERO } else { all[self.sent.start] };
            all[self.sent.clone()].iter().map(|due| *due - origin).collect()
        });
        let prompts = [before, &whole.prompts[self.measured.clone()], after].concat();
        RequestPlan { phase: whole.phase, prompts, arrivals, concurrency: whole.concurrency }
    }

    /// `records` are in the order sent, and may end early.
    pub fn answers(&self, mut records: Vec<RequestRecord>) -> Answers {
        let sent_ms = |position: usize| Some(records.get(position - self.sent.start)?.sent_ms);
        let began_ms =
            sent_ms(self.measured.start).filter(|_| self.padding_before() > 0).unwrap_or(0.0);
        let last_ms = || records.iter().map(|it| it.ended_ms()).fold(0.0, f64::max);
        let span_ms = sent_ms(self.measured.end).unwrap_or_else(last_ms) - began_ms;
        for (position, record) in self.sent.clone().zip(&mut records) {
            shift(record, -began_ms);
            if !self.measured.contains(&position) {
                record.phase = Phase::Padding;
            }
        }
        Answers { records, span_ms }
    }

    fn padding_before(&self) -> usize {
        self.measured.start - self.sent.start
    }
}

/// As if each block had followed the one before.
pub fn join<'a>(blocks: impl IntoIterator<Item = &'a Answers>) -> Vec<RequestRecord> {
    let (mut joined, mut elapsed_ms, mut counts) = (Vec::new(), 0.0, [0, 0]);
    for block in blocks {
        for mut record in block.records.iter().cloned() {
            let count = &mut counts[usize::from(record.phase == Phase::Measured)];
            record.index = std::mem::replace(count, *count + 1);
            shift(&mut record, elapsed_ms);
            joined.push(record);
        }
        elapsed_ms += block.span_ms;
    }
    joined
}

fn shift(record: &mut RequestRecord, by_ms: f64) {
    record.sent_ms += by_ms;
    record.scheduled_ms = record.scheduled_ms.map(|due_ms| due_ms + by_ms);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Response;

    #[test]
    fn every_request_is_in_one_block_of_whole_waves() {
        for (requests, overlap, count) in
            [(1, 0, 1), (7, 0, 7), (1000, 0, 64), (3, 8, 1), (8, 4, 2), (42, 4, 4)]
        {
            let blocks = cut(requests, overlap);
            assert_eq!(blocks.len(), count, "{requests} at {overlap}");
            assert!(blocks.iter().flat_map(|block| block.measured.clone()).eq(0..requests));
            assert!(blocks.iter().all(|block| block.measured.start % overlap.max(1) == 0));
        }
    }

    #[test]
    fn joined_blocks_have_the_timeline_of_an_unbroken_pass() {
        // Two slots, and 100 ms a request.
        let record = |at: usize| RequestRecord {
            sent_ms: 100.0 * (at / 2) as f64,
            response: Response { end_ms: 100.0, ..Response::default() },
            ..RequestRecord::default()
        };
        let answer = |block: &Block| block.answers((0..block.sent.len()).map(record).collect());
        let joined = join(&Vec::from_iter(cut(24, 2).iter().map(answer)));
        let measured = joined.iter().filter(|it| it.phase == Phase::Measured);
        assert!(
            measured
                .map(|it| (it.index as usize, it.sent_ms))
                .eq((0..24).map(|at| (at, record(at).sent_ms)))
        );
    }
}
