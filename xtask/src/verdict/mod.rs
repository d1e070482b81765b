//! Values, baseline and policy in; the outcome, and what to measure next, out. No I/O.

mod evidence;
mod outcome;

pub use evidence::{CellEvidence, Evidence, Means, ReferenceRun, Step};
pub use outcome::{Basis, CellOutcome, Change, Finding, ObjectiveCheck, Outcome, Status, Verdict};

/// What to measure next, or `None` when more measuring would settle nothing.
pub fn next_step(evidence: &Evidence) -> Option<Step> {
    let unmeasured = evidence.cells.iter().filter(|cell| cell.measurements.is_empty());
    let cells: Vec<String> = unmeasured.map(|cell| cell.id.clone()).collect();
    (!cells.is_empty()).then_some(Step::Screen { cells })
}

/// Judges the evidence as it stands. A question that is still open is `inconclusive`.
pub fn judge(_evidence: &Evidence) -> Outcome {
    Outcome { verdict: Verdict::Inconclusive, cells: Vec::new(), notes: Vec::new() }
}
