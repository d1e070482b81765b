//! How a run decides, and what it knows beside the evidence, whose types are public and cannot grow.

use std::collections::{BTreeMap, BTreeSet};

use super::calibration::ByMetric;
use super::cell::{Cell, CheckState, Need};
use super::evidence::{CellEvidence, Confirmation, Evidence, Step};
use super::outcome::{CellOutcome, Outcome, Verdict};
use super::terms::Terms;
use super::{calibration, claim, notes, paired, single_pass, steps};
use crate::record::{Method, Pairing};

#[derive(Debug, Clone, Default)]
pub struct Procedure {
    pub(crate) method: Method,
    /// By cell.
    terms: BTreeMap<String, Terms>,
}

impl Procedure {
    pub(crate) fn new(method: Method) -> Self {
        Self { method, terms: BTreeMap::new() }
    }

    pub(crate) fn terms_of(&mut self, cell: &str) -> &mut Terms {
        self.terms.entry(cell.to_owned()).or_default()
    }

    /// Uses the noise of `fitting` cells, out of `all` that `calibrate` measured.
    pub(crate) fn learn<'a>(
        &mut self,
        fitting: impl IntoIterator<Item = (&'a String, &'a ByMetric)>,
        all: impl IntoIterator<Item = &'a ByMetric>,
    ) {
        let typical = calibration::typical(all);
        for (cell, noise) in fitting {
            self.terms_of(cell).noise = calibration::believed(noise, &typical);
        }
    }

    pub(crate) fn without_waivers(&self) -> Self {
        let mut bare = self.clone();
        bare.terms.values_mut().for_each(|terms| {
            (terms.waived, terms.waived_together) = (BTreeSet::new(), BTreeSet::new());
        });
        bare
    }

    /// What to measure next, or `None` when more measuring would settle nothing.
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

    /// Judges the evidence as it stands. A question that is still open is `inconclusive`.
    pub fn judge(&self, evidence: &Evidence) -> Outcome {
        let has_more = |cell: &CellEvidence| cell.of_candidate().next().is_some();
        let evidence = &evidence.replacing(|cell| cell.without_accident().filter(has_more));
        let assessed = self.assess(evidence);
        let settled = assessed.iter().any(Cell::has_regressed);
        let cells: Vec<CellOutcome> = assessed.iter().map(|cell| cell.outcome(settled)).collect();
        let verdict = cells.iter().map(|cell| cell.verdict).max().unwrap_or(Verdict::Inconclusive);
        Outcome { verdict, notes: notes::notes(evidence, &cells), cells }
    }

    /// The smallest slowdown that is excluded in every gated speed and time, as a fraction.
    pub fn ruled_out(&self, evidence: &Evidence) -> Option<f64> {
        self.claim(evidence).map(|claim| claim.ruled_out)
    }

    pub(crate) fn claim(&self, evidence: &Evidence) -> Option<claim::Claim> {
        claim::of(&self.assess(&evidence.replacing(CellEvidence::without_accident)))
    }

    /// Whether the pair that `cell` ends with should go on, which costs less than another pair.
    pub(crate) fn wants_more_requests(&self, cell: &CellEvidence, latest: &Pairing) -> bool {
        let mut terms = self.terms.get(&cell.id).cloned().unwrap_or_default();
        terms.pairs.insert(latest.start, latest.clone());
        let settled = cell.without_accident();
        let mut cell = Cell::new(
            settled.as_ref().unwrap_or(cell),
            Confirmation::BaseBuild,
            self.method,
            &terms,
        );
        steps::decide(&mut cell);
        let mut open = cell.blocking().filter(|check| matches!(check.state, CheckState::Open(_)));
        cell.need().is_some() && open.any(paired::is_short_of_requests)
    }

    /// By metric, for rounds in which both builds were the same.
    pub(crate) fn noise_of(&self, cell: &CellEvidence) -> ByMetric {
        calibration::noise_of(&self.read(cell, Confirmation::BaseBuild))
    }

    fn read<'a>(&self, cell: &'a CellEvidence, means: Confirmation) -> Cell<'a> {
        Cell::new(cell, means, self.method, self.terms.get(&cell.id).unwrap_or(&Terms::default()))
    }

    fn assess<'a>(&self, evidence: &'a Evidence) -> Vec<Cell<'a>> {
        let mut cells: Vec<Cell> =
            evidence.cells.iter().map(|cell| self.read(cell, evidence.means)).collect();
        match evidence.means {
            Confirmation::SinglePass => {
                single_pass::decide(&mut cells);
                cells.iter_mut().for_each(claim::seek);
                cells.iter_mut().for_each(claim::demand);
            }
            Confirmation::Repeats | Confirmation::BaseBuild => {
                cells.iter_mut().for_each(steps::decide)
            }
        }
        cells
    }
}
