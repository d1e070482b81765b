//! A cell's successful requests, and the time that they took together.

use crate::record::{Phase, RequestRecord, Response};
use crate::stats::Sample;

/// The successful measured requests of one cell.
pub(super) struct Batch<'a> {
    pub completed: Vec<&'a RequestRecord>,
    /// From the start of scheduling to the last answer. Failed ones take time too, unless excusable.
    pub duration_s: f64,
}

impl<'a> Batch<'a> {
    pub fn new(records: &'a [RequestRecord]) -> Self {
        let measured = records.iter().filter(|record| record.phase == Phase::Measured);
        let ends = measured.clone().map(|record| record.ended_ms());
        Self {
            completed: measured.clone().filter(|record| record.failure().is_none()).collect(),
            duration_s: (ends.fold(0.0, f64::max) - excusable_ms(measured)) / 1000.0,
        }
    }

    /// Absent unless every request has its amount: a partial total would read as a slowdown.
    pub fn per_second(&self, amount: impl Fn(&Response) -> Option<f64>) -> Option<f64> {
        Some(self.total(amount)? / self.duration_s)
    }

    pub fn total(&self, amount: impl Fn(&Response) -> Option<f64>) -> Option<f64> {
        let amount = |r: &&RequestRecord| Some(amount(&r.response)? * f64::from(r.count()));
        self.completed.iter().map(amount).sum()
    }

    pub fn share(&self, test: impl Fn(&Response) -> Option<bool>) -> Option<f64> {
        let answers = self.completed.iter().filter_map(|record| test(&record.response));
        Some(Sample::new(answers.map(f64::from))?.mean())
    }
}

/// The time that went to excusable failures, with each moment shared among the requests in flight.
/// A runaway holds its slot for minutes, which would otherwise read as a loss of throughput.
fn excusable_ms<'a>(records: impl Iterator<Item = &'a RequestRecord>) -> f64 {
    let edges = |record: &RequestRecord| {
        let (all, own) = (f64::from(record.count()), f64::from(record.excusable));
        [(record.sent_ms, all, own), (record.ended_ms(), -all, -own)]
    };
    let mut edges: Vec<(f64, f64, f64)> = records.flat_map(edges).collect();
    edges.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut total, mut since, mut in_flight, mut excusable) = (0.0, 0.0, 0.0_f64, 0.0);
    for (at, all, own) in edges {
        total += (at - since) * excusable / in_flight.max(1.0);
        (since, in_flight, excusable) = (at, in_flight + all, excusable + own);
    }
    total
}
