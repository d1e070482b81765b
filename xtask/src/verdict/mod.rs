//! Values, baseline and policy in; the outcome, and what to measure next, out. No I/O.
//!
//! Nothing is remembered between calls, so stored measurements give the live verdict. Where cells
//! can be measured again, each is judged on its own evidence alone, so shards and a single
//! `--case` agree with the whole run. `docs/reference/verdicts.md` explains the method.

mod attribution;
mod breakdown;
mod calibration;
mod cell;
mod claim;
mod conclusion;
mod difference;
mod evidence;
mod failures;
mod finding;
mod noise;
mod notes;
mod outcome;
mod paired;
mod pairs;
mod procedure;
mod sampling;
mod scores;
mod series;
mod simulation;
mod single_pass;
mod steps;
mod terms;
#[cfg(test)]
mod tests;
mod validity;

pub use attribution::{Clock, Culprit, culprit};
pub use breakdown::{Breakdown, Pair, Sides, StageTimes};
pub use conclusion::has_capped_reference;
pub use difference::{Difference, Overall};
pub use evidence::{CellEvidence, Confirmation, Evidence, ReferenceRun, Step};
pub use failures::{FailureCount, Ruling};
pub use outcome::{Basis, CellOutcome, Change, Finding, ObjectiveCheck, Outcome, Status, Verdict};
pub use paired::MAX_PAIRS;
pub use procedure::Procedure;
pub use sampling::FEW_REQUESTS;
pub use steps::most_passes;

/// What to measure next, or `None` when more measuring would settle nothing. This and [`judge`]
/// decide as for a stored run that names no [`Procedure`].
pub fn next_step(evidence: &Evidence) -> Option<Step> {
    Procedure::default().next_step(evidence)
}

/// Judges the evidence as it stands. A question that is still open is `inconclusive`.
pub fn judge(evidence: &Evidence) -> Outcome {
    Procedure::default().judge(evidence)
}
