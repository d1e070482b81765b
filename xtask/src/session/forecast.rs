//! What a run will cost. How often it measures is found by replaying the decision on the baseline's
//! own passes, each in turn taken for the new run.

use std::collections::BTreeSet;

use crate::baseline::{Baseline, Times};
use crate::config::{Cell, Suite};
use crate::measure::{self, probes};
use crate::record::{Difference, Measurement, Method, Pairing, Purpose};
use crate::report::forecast::Forecast;
use crate::stats::median;
use crate::verdict::{self, CellEvidence, Confirmation, Evidence, Procedure, ReferenceRun, Step};

const REPLAYS: usize = 5;

/// A cell that the baseline has timed.
struct Timed<'a> {
    cell: &'a Cell,
    /// Of one measurement.
    seconds: f64,
    /// If it is interleaved.
    blocks: Option<u32>,
    past: Vec<ReferenceRun>,
}

/// For the cells of `suite`, of which only those that the baseline has timed count.
pub fn forecast(suite: &Suite, baseline: &Baseline, has_base: bool) -> Forecast {
    let (times, interleaves) = (baseline.times(&suite.cells), has_base && suite.interleaves);
    let timed = suite.cells.iter().filter_map(|it| Timed::new(it, baseline, &times, interleaves));
    let cells = Vec::from_iter(timed);
    let method = if interleaves { Method::Interleave } else { Method::Restart };
    let means = if has_base { Confirmation::BaseBuild } else { Confirmation::Repeats };
    let replays = (0..REPLAYS).map(|turn| replay(&cells, times.start, method, means, turn));
    let (passes, stretch) = match interleaves {
        true => (2 * verdict::MAX_PAIRS, measure::MAX_PASSES),
        false => (verdict::most_passes(has_base), 1),
    };
    let all = Vec::from_iter(&cells);
    let longest_pass = pass(&all, times.start) + f64::from(stretch - 1) * pass(&all, 0.0);
    Forecast {
        hardware: baseline.hardware.clone(),
        version: baseline.version.to_string(),
        cells: suite.cells.len(),
        untimed: suite.cells.len() - cells.len(),
        usual_s: times.setup + median(replays).unwrap_or(0.0),
        worst_s: times.setup + passes as f64 * longest_pass,
    }
}

/// One build's servers, and their cells.
fn pass(cells: &[&Timed], start_s: f64) -> f64 {
    let starts = cells.iter().filter(|timed| probes::is_cold(timed.cell)).count().max(1);
    starts as f64 * start_s + cells.iter().map(|timed| timed.seconds).sum::<f64>()
}

fn replay(cells: &[Timed], start_s: f64, method: Method, means: Confirmation, turn: usize) -> f64 {
    let mut evidence =
        Evidence { means, cells: cells.iter().map(|it| it.unmeasured(turn)).collect() };
    let mut procedure = Procedure::new(method);
    cells.iter().for_each(|it| procedure.terms_of(&it.cell.id).must_detect = it.cell.must_detect);
    let (mut seconds, mut start) = (0.0, 0);
    while let Some(step) = procedure.next_step(&evidence) {
        let (due, purposes) = match step {
            Step::Screen { cells } => (cells, vec![Purpose::Screen]),
            Step::Repeat { cells } => (cells, vec![Purpose::Repeat]),
            Step::Compare { cells, .. } => (cells, vec![Purpose::Base, Purpose::Candidate]),
        };
        let due = BTreeSet::from_iter(due);
        let is_due = |timed: &Timed| due.contains(&timed.cell.id);
        for purpose in purposes {
            start += 1;
            seconds += pass(&Vec::from_iter(cells.iter().filter(|it| is_due(it))), start_s);
            for (timed, cell) in cells.iter().zip(&mut evidence.cells).filter(|it| is_due(it.0)) {
                let values = timed.pass(turn + cell.measurements.len()).values.clone();
                let (id, completed) = (cell.id.clone(), timed.cell.workload.requests);
                let taken = Measurement {
                    cell: id,
                    purpose,
                    start,
                    completed,
                    values,
                    ..Default::default()
                };
                cell.measurements.push(taken);
                let pairing = timed.pairing(&cell.measurements).map(|it| (start, it));
                procedure.terms_of(&cell.id).pairs.extend(pairing);
            }
        }
    }
    seconds
}

impl<'a> Timed<'a> {
    fn new(cell: &'a Cell, baseline: &Baseline, times: &Times, interleaves: bool) -> Option<Self> {
        let (seconds, runs) = (times.cells.get(&cell.id)?, baseline.cells.get(&cell.id)?);
        let latency_s = runs.sample("median_e2el_ms").map(|it| it.median() / 1000.0);
        let cost = (interleaves && cell.workload.probe.is_none())
            .then(|| measure::cost_in_blocks(cell, latency_s));
        let past = baseline.runs_of(runs).map(|(pass, mut values)| {
            cell.policy.derive(&mut values);
            ReferenceRun { job: pass.job.clone(), values }
        });
        let seconds = seconds * cost.map_or(1.0, |(_, stretch)| stretch);
        Some(Self { cell, seconds, blocks: cost.map(|(blocks, _)| blocks), past: past.collect() })
    }

    fn pass(&self, number: usize) -> &ReferenceRun {
        &self.past[number % self.past.len()]
    }

    /// The pass of this turn is the new run's, unless it is the only one.
    fn unmeasured(&self, turn: usize) -> CellEvidence {
        let others = (1..self.past.len().max(2)).map(|later| self.pass(turn + later).clone());
        let (id, policy) = (self.cell.id.clone(), self.cell.policy.clone());
        CellEvidence { id, policy, reference: others.collect(), measurements: Vec::new() }
    }

    /// Of a round that has just ended. A baseline has no blocks, so their noise is left to be assumed.
    fn pairing(&self, taken: &[Measurement]) -> Option<Pairing> {
        let [base, own] =
            taken.last_chunk().filter(|[_, own]| own.purpose == Purpose::Candidate)?;
        let differences = self.cell.policy.rules.iter().filter_map(|rule| {
            let change = rule.metric.log_ratio(&base.values, &own.values)?;
            Some((rule.metric.name.clone(), Difference { change, error: 0.0, freedom: 0.0 }))
        });
        let (cell, start, differences) = (own.cell.clone(), own.start, differences.collect());
        Some(Pairing { cell, start, blocks: self.blocks?, differences, ..Pairing::default() })
    }
}
