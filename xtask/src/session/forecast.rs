//! What a run will cost. How often it measures is found by replaying the decision on the baseline's
//! own passes, each in turn taken for the new run.

use crate::baseline::{Baseline, Times};
use crate::config::{Cell, Load, Suite};
use crate::measure::probes;
use crate::record::{Measurement, Method, Purpose};
use crate::report::forecast::Forecast;
use crate::stats::median;
use crate::verdict::{self, CellEvidence, Confirmation, Evidence, Procedure, ReferenceRun, Step};

const REPLAYS: usize = 5;
/// A baseline has no blocks to replay. An unchanged build takes about this many pairs in
/// `examples/interleaved`.
const USUAL_PAIRS: f64 = 2.0;
/// Under load, a block of three waves is sent between two more.
const PADDED: f64 = 5.0 / 3.0;

/// For the cells of `suite`, of which only those that the baseline has timed count.
pub fn forecast(suite: &Suite, baseline: &Baseline, has_base: bool) -> Forecast {
    let times = baseline.times(&suite.cells);
    let cells = Vec::from_iter(suite.cells.iter().filter(|it| times.cells.contains_key(&it.id)));
    let (usual, worst) = if has_base && suite.interleaves {
        let pair = |passes: u32| 2.0 * pass(&times, &cells, |it| f64::from(passes) * padding(it));
        (USUAL_PAIRS * pair(1), verdict::MAX_PAIRS as f64 * pair(crate::measure::MAX_PASSES))
    } else {
        let replays = (0..REPLAYS).map(|turn| replay(&cells, baseline, &times, has_base, turn));
        let most = verdict::most_passes(has_base) as f64;
        (median(replays).unwrap_or(0.0), most * pass(&times, &cells, |_| 1.0))
    };
    Forecast {
        hardware: baseline.hardware.clone(),
        version: baseline.version.to_string(),
        cells: suite.cells.len(),
        untimed: suite.cells.len() - cells.len(),
        usual_s: times.setup + usual,
        worst_s: times.setup + worst,
    }
}

/// One build's servers, with each cell's time multiplied by `stretch`.
fn pass(times: &Times, cells: &[&Cell], stretch: impl Fn(&Cell) -> f64) -> f64 {
    let starts = cells.iter().filter(|cell| probes::is_cold(cell)).count().max(1);
    let of_cells: f64 = cells.iter().map(|cell| times.cells[&cell.id] * stretch(cell)).sum();
    starts as f64 * times.start + of_cells
}

fn padding(cell: &Cell) -> f64 {
    let is_alone = cell.workload.load == Load::Closed { concurrency: 1 };
    if is_alone || cell.workload.probe.is_some() { 1.0 } else { PADDED }
}

fn replay(cells: &[&Cell], baseline: &Baseline, times: &Times, has_base: bool, turn: usize) -> f64 {
    let pasts = Vec::from_iter(cells.iter().map(|cell| past(cell, baseline, turn)));
    let means = if has_base { Confirmation::BaseBuild } else { Confirmation::Repeats };
    let unmeasured = cells.iter().zip(&pasts).map(|(cell, past)| CellEvidence {
        id: cell.id.clone(),
        policy: cell.policy.clone(),
        // The first is the new run's, unless it is the only one.
        reference: past[usize::from(past.len() > 1)..].to_vec(),
        measurements: Vec::new(),
    });
    let mut evidence = Evidence { means, cells: unmeasured.collect() };
    let mut procedure = Procedure::new(Method::Restart);
    cells.iter().for_each(|cell| procedure.terms_of(&cell.id).must_detect = cell.must_detect);
    let (mut seconds, mut start) = (0.0, 0);
    while let Some(step) = procedure.next_step(&evidence) {
        let (due, purposes) = match step {
            Step::Screen { cells } => (cells, vec![Purpose::Screen]),
            Step::Repeat { cells } => (cells, vec![Purpose::Repeat]),
            Step::Compare { cells, .. } => (cells, vec![Purpose::Candidate, Purpose::Base]),
        };
        let due = std::collections::BTreeSet::from_iter(due);
        let due = Vec::from_iter((0..cells.len()).filter(|at| due.contains(&cells[*at].id)));
        for purpose in purposes {
            start += 1;
            for &at in &due {
                let taken = &mut evidence.cells[at].measurements;
                let values = pasts[at][taken.len() % pasts[at].len()].values.clone();
                let (cell, completed) = (cells[at].id.clone(), cells[at].workload.requests);
                let blank = Measurement::default();
                taken.push(Measurement { cell, purpose, start, completed, values, ..blank });
            }
            seconds += pass(times, &Vec::from_iter(due.iter().map(|at| cells[*at])), |_| 1.0);
        }
    }
    seconds
}

/// The baseline's passes of a cell that it has timed, beginning with another in each turn.
fn past(cell: &Cell, baseline: &Baseline, turn: usize) -> Vec<ReferenceRun> {
    let passes = baseline.runs_of(&baseline.cells[&cell.id]).map(|(pass, mut values)| {
        cell.policy.derive(&mut values);
        ReferenceRun { job: pass.job.clone(), values }
    });
    let mut passes = Vec::from_iter(passes);
    let first = turn % passes.len();
    passes.rotate_left(first);
    passes
}
