//! Applying the waivers in force, and telling what each of them did.

use std::collections::BTreeMap;

use super::ReadyRun;
use crate::config::{Bound, Waiver};
use crate::report::{WaiverState, WaiverUse};
use crate::runs::Criteria;
use crate::verdict::{CellOutcome, Evidence, Outcome, Procedure, Status};

pub fn apply(evidence: &mut Evidence, procedure: &mut Procedure, criteria: &Criteria) {
    let in_force = criteria.waivers_in_force();
    for cell in &mut evidence.cells {
        let Some(all) = in_force.get(cell.id.as_str()) else { continue };
        let unwaived = cell.policy.clone();
        for waiver in all {
            let covered = waiver.covered(&unwaived, all);
            let replaced = waiver.relax(&mut cell.policy, &covered);
            let terms = procedure.terms_of(&cell.id);
            if waiver.is_for_every_cost() {
                terms.waived_together.extend(replaced.clone());
            }
            terms.waived.extend(replaced);
        }
    }
}

impl ReadyRun {
    /// Also marks the findings that pass only because of a waiver. Only judging without it can tell which.
    pub(super) fn account_for_waivers(&self, outcome: &mut Outcome) -> Vec<WaiverUse> {
        if self.criteria.waivers.is_empty() {
            return Vec::new();
        }
        let (evidence, _) = self.unwaived_evidence();
        let unwaived = self.decide(&evidence, &self.procedure.without_waivers());
        let places: BTreeMap<&String, usize> =
            unwaived.cells.iter().map(|cell| &cell.id).zip(0..).collect();
        let in_force = self.criteria.waivers_in_force();
        let account = |waiver: &Waiver| {
            if !waiver.is_in_force(self.criteria.today) {
                return WaiverUse { waiver: waiver.clone(), state: WaiverState::Expired };
            }
            let in_cell = |id: &String| {
                let place = *places.get(id)?;
                let covered = waiver.covered(&evidence.cells[place].policy, &in_force[id.as_str()]);
                Some(state(waiver, &covered, &mut outcome.cells[place], &unwaived.cells[place]))
            };
            let states = Vec::from_iter(waiver.cell_ids().iter().filter_map(in_cell));
            let mut gravest_first = [WaiverState::Exceeded, WaiverState::Used].into_iter();
            let state = gravest_first.find(|it| states.contains(it)).unwrap_or(WaiverState::Unused);
            WaiverUse { waiver: waiver.clone(), state }
        };
        self.criteria.waivers.iter().map(account).collect()
    }
}

fn state(
    waiver: &Waiver,
    covered: &[String],
    cell: &mut CellOutcome,
    unwaived: &CellOutcome,
) -> WaiverState {
    let blocks = |cell: &CellOutcome| match waiver.bound {
        Bound::Tolerance(_) => cell.findings.iter().any(|found| {
            covered.contains(&found.metric.name)
                && matches!(found.status, Status::Regressed | Status::Suspect)
        }),
        Bound::Objective(_) => cell
            .objectives
            .iter()
            .any(|check| covered.contains(&check.objective.metric.name) && !check.met),
    };
    if blocks(cell) {
        return WaiverState::Exceeded;
    }
    if !blocks(unwaived) {
        return WaiverState::Unused;
    }
    if let Bound::Tolerance(_) = waiver.bound {
        let was_worse = |name: &String| {
            let before = unwaived.findings.iter().find(|found| found.metric.name == *name);
            covered.contains(name)
                && before.is_some_and(|it| matches!(it.status, Status::Regressed | Status::Suspect))
        };
        let own = cell.findings.iter_mut().filter(|found| was_worse(&found.metric.name));
        own.for_each(|finding| finding.status = Status::Waived);
    }
    WaiverState::Used
}
