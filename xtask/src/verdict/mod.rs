//! Values, baseline and policy in; the outcome, and what to measure next, out. No I/O.
//!
//! Nothing is remembered between calls, so stored measurements give the live verdict. Where cells
//! can be measured again, each is judged on its own evidence alone, so shards and a single
//! `--case` agree with the whole run. `docs/reference/verdicts.md` explains the method.

mod attribution;
mod breakdown;
mod cell;
mod conclusion;
mod evidence;
mod failures;
mod finding;
mod noise;
mod notes;
mod outcome;
mod series;
mod single_pass;
mod steps;
#[cfg(test)]
mod tests;
mod validity;

use std::collections::{BTreeMap, BTreeSet};

use cell::{Cell, Need};

pub use attribution::{Clock, Culprit, culprit};
pub use breakdown::{Breakdown, Pair, Sides, StageTimes};
pub use evidence::{CellEvidence, Confirmation, Evidence, ReferenceRun, Step};
pub use failures::{FailureCount, Ruling};
pub use outcome::{Basis, CellOutcome, Change, Finding, ObjectiveCheck, Outcome, Status, Verdict};
pub use series::FEW_REQUESTS;

/// What to measure next, or `None` when more measuring would settle nothing.
pub fn next_step(evidence: &Evidence) -> Option<Step> {
    Procedure::default().next_step(evidence)
}

/// Judges the evidence as it stands. A question that is still open is `inconclusive`.
pub fn judge(evidence: &Evidence) -> Outcome {
    Procedure::default().judge(evidence)
}

/// What a decision takes beside the evidence, whose types are public and cannot grow.
#[derive(Debug, Clone, Default)]
pub struct Procedure {
    /// By cell, the metrics whose tolerance is a waiver's bound. Each is judged alone, so that its
    /// bound widens nothing else.
    pub waived: BTreeMap<String, BTreeSet<String>>,
}

impl Procedure {
    pub fn next_step(&self, evidence: &Evidence) -> Option<Step> {
        if evidence.means == Confirmation::SinglePass {
            return None;
        }
        let evidence = evidence.replacing(CellEvidence::without_accident);
        let cells = self.assess(&evidence);
        // One confirmed regression settles the run; after that, only unmeasured cells are worth a start.
        let settled = cells.iter().any(Cell::has_regressed);
        let open = cells.iter().filter(|cell| !settled || cell.evidence.measurements.is_empty());
        let needs: Vec<(Need, &Cell)> =
            open.filter_map(|cell| Some((cell.need()?, cell))).collect();
        let (first, leader) = *needs.iter().min_by_key(|(need, _)| *need)?;
        let due = needs.iter().filter(|(need, _)| *need == first);
        let cells = due.map(|(_, cell)| cell.evidence.id.clone()).collect();
        Some(match first {
            Need::Screen => Step::Screen { cells },
            Need::Repeat => Step::Repeat { cells },
            // Taking turns cancels a machine's drift. The candidate opens, so that it is the one
            // measured if time runs out.
            Need::Round => Step::Compare { cells, base_first: leader.rounds_begun() % 2 == 1 },
        })
    }

    pub fn judge(&self, evidence: &Evidence) -> Outcome {
        let has_more = |cell: &CellEvidence| cell.of_candidate().next().is_some();
        let evidence = &evidence.replacing(|cell| cell.without_accident().filter(has_more));
        let assessed = self.assess(evidence);
        let settled = assessed.iter().any(Cell::has_regressed);
        let cells: Vec<CellOutcome> = assessed.iter().map(|cell| cell.outcome(settled)).collect();
        let verdict = cells.iter().map(|cell| cell.verdict).max().unwrap_or(Verdict::Inconclusive);
        Outcome { verdict, notes: notes::notes(evidence, &cells), cells }
    }

    fn assess<'a>(&self, evidence: &'a Evidence) -> Vec<Cell<'a>> {
        let read =
            |cell: &'a CellEvidence| Cell::new(cell, evidence.means, self.waived.get(&cell.id));
        let mut cells: Vec<Cell> = evidence.cells.iter().map(read).collect();
        match evidence.means {
            Confirmation::SinglePass => single_pass::decide(&mut cells),
            Confirmation::Repeats | Confirmation::BaseBuild => {
                cells.iter_mut().for_each(steps::decide)
            }
        }
        cells
    }
}
