//! What each waiver did in a run. The cells were judged with the waivers in force applied.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Project;
use super::criteria::Criteria;
use crate::config::{Bound, Role, Suite, Waiver, nearest};
use crate::metrics::Direction;
use crate::report::{CellReport, WaiverState, WaiverUse};
use crate::verdict::{CellOutcome, Finding, Status};

/// Also marks the findings that pass only because of a waiver.
pub fn account(cells: &mut [CellReport], criteria: &Criteria) -> Vec<WaiverUse> {
    let account = |waiver: &Waiver| {
        let cell =
            cells.iter_mut().map(|cell| &mut cell.outcome).find(|cell| cell.id == waiver.cell);
        let state = match cell {
            _ if !waiver.is_in_force(criteria.today) => WaiverState::Expired,
            Some(cell) => state(waiver, cell, criteria),
            None => WaiverState::Unused,
        };
        WaiverUse { waiver: waiver.clone(), state }
    };
    criteria.waivers.iter().map(account).collect()
}

/// Names each waiver for hardware that nothing else knows: no baseline, no release, not `measured`.
/// That is no error, since an objective needs no baseline, but more likely a slip.
pub fn strays(project: &Project, suite: &Suite, measured: Option<&str>) -> Result<Vec<String>> {
    if suite.waivers.iter().all(|waiver| waiver.hardware.is_none()) {
        return Ok(Vec::new());
    }
    let folders = project.store().folders(&suite.name)?;
    let release = project.config.as_ref().and_then(|config| config.release.as_ref());
    let required = release.and_then(|release| release.get(&suite.name)).into_iter().flatten();
    let named = folders.iter().map(|folder| &folder.hardware).chain(required);
    let known: BTreeSet<&str> = named.map(String::as_str).chain(measured).collect();
    let stray = |waiver: &Waiver| {
        let key = waiver.hardware.as_deref().filter(|key| !known.contains(key))?;
        let fix = nearest(key, known.iter().copied())
            .map_or("Check its spelling.".to_owned(), |meant| format!("Did you mean `{meant}`?"));
        Some(format!(
            "The waiver of `{}` in `{}` applies only on `{key}`, which has no baseline and is not \
             in `[release]`. {fix}",
            waiver.metric, waiver.cell
        ))
    };
    Ok(suite.waivers.iter().filter_map(stray).collect())
}

fn state(waiver: &Waiver, cell: &mut CellOutcome, criteria: &Criteria) -> WaiverState {
    let unwaived = criteria.policies.get(&cell.id).cloned().unwrap_or_default();
    match &waiver.bound {
        Bound::Tolerance(_) => {
            let rule = unwaived.rules.iter().find(|rule| rule.metric.name == waiver.metric);
            let finding = cell.findings.iter_mut().find(|found| found.metric.name == waiver.metric);
            match (rule.map(|rule| rule.role), finding) {
                (_, Some(Finding { status: Status::Regressed | Status::Suspect, .. })) => {
                    WaiverState::Exceeded
                }
                (Some(Role::Blocking { tolerance }), Some(finding))
                    if worsening(finding) > tolerance =>
                {
                    finding.status = Status::Waived;
                    WaiverState::Used
                }
                _ => WaiverState::Unused,
            }
        }
        Bound::Objective(bound) => {
            let objective = unwaived.objectives.iter().find(|goal| goal.metric == bound.metric);
            match cell.objectives.iter().find(|check| check.objective == *bound) {
                Some(check) if !check.met => WaiverState::Exceeded,
                Some(check)
                    if check.value.zip(objective).is_some_and(|(v, goal)| !goal.is_met_by(v)) =>
                {
                    WaiverState::Used
                }
                _ => WaiverState::Unused,
            }
        }
    }
}

fn worsening(finding: &Finding) -> f64 {
    let change = finding.change.map_or(0.0, |change| change.estimate);
    if finding.metric.better == Direction::Higher { -change } else { change }
}
