//! Upstream's results on their way to a verdict: their policies, and the cells that they lack or repeat.

use std::collections::{BTreeMap, BTreeSet};

use crate::baseline::{Baseline, CellRuns};
use crate::config::{Policy, Suite};
use crate::record::{CellInfo, Failure, Manifest, Values};
use crate::runs::Criteria;
use crate::upstream::{self, TEXT_ONLY};

pub fn policies(
    manifest: &Manifest,
    suite: Option<&Suite>,
    baseline: Option<&Baseline>,
) -> impl Iterator<Item = (String, Policy)> {
    let rules = suite.map(|suite| suite.rules.clone()).unwrap_or_default();
    let by_cell = manifest.measurements_by_cell();
    manifest.cells.iter().map(move |cell| {
        let taken = by_cell.get(cell.id.as_str()).map_or(&[][..], Vec::as_slice);
        let stored = baseline.and_then(|baseline| baseline.cells.get(&cell.id));
        let stored = stored.filter(|stored| stored.workload == cell.workload);
        let in_baseline = |name: &str| stored.is_some_and(|stored| stored.sample(name).is_some());
        (cell.id.clone(), upstream::policy(taken, cell, &rules, in_baseline))
    })
}

/// Adds the baseline's cells that the run lacks, and makes each further result of a cell a cell of
/// its own, since an average would hide the bad one.
pub fn prepare(manifest: &mut Manifest, criteria: &mut Criteria) {
    add_missing(manifest, criteria);
    add_lost_requests(manifest, criteria);
    let infos: BTreeMap<String, CellInfo> =
        manifest.cells.iter().map(|it| (it.id.clone(), it.clone())).collect();
    let mut repeated = false;
    for measurement in manifest.measurements.iter_mut().filter(|m| m.start > 1) {
        let again = format!("{}#{}", measurement.cell, measurement.start);
        let id = std::mem::replace(&mut measurement.cell, again.clone());
        let info = infos.get(&id).cloned().unwrap_or_default();
        manifest.cells.push(CellInfo { id: again.clone(), ..info });
        let policy = criteria.policies.get(&id).cloned().unwrap_or_default();
        criteria.policies.insert(again.clone(), policy);
        if let Some(baseline) = &mut criteria.baseline {
            let runs = baseline.cells.get(&id).cloned();
            baseline.cells.extend(runs.map(|runs| (again, runs)));
        }
        repeated = true;
    }
    manifest.warnings.extend(repeated.then(|| {
        "Some cells have several results. Each is judged, in order of date: `#2` is the second."
            .to_owned()
    }));
}

/// A result that counts only the requests that completed is held to the baseline's number.
fn add_lost_requests(manifest: &mut Manifest, criteria: &Criteria) {
    let Some(baseline) = &criteria.baseline else { return };
    let completed = |values: Values| {
        Some((values.get("request_throughput")? * values.get("duration")?).round() as u32)
    };
    for taken in manifest.measurements.iter_mut().filter(|taken| taken.failures.is_empty()) {
        let cell =
            baseline.cells.get(&taken.cell).filter(|cell| upstream::is_uncounted(&cell.workload));
        let runs = cell.into_iter().flat_map(|cell| baseline.runs_of(cell));
        let usual = runs.filter_map(|(_, values)| completed(values)).max().unwrap_or(0);
        // A baseline's values have five digits.
        if taken.completed < usual - usual / 5000 {
            let reason = format!(
                "the baseline's runs completed {usual}, and the result does not say how many were sent"
            );
            taken.failures.push(Failure { reason, requests: usual - taken.completed });
        }
    }
}

fn add_missing(manifest: &mut Manifest, criteria: &Criteria) {
    let Some(baseline) = &criteria.baseline else { return };
    let ids: BTreeSet<String> = manifest.cells.iter().map(|cell| cell.id.clone()).collect();
    let has = |id: &str| ids.contains(id);
    let mut missing = Vec::new();
    for (id, cell) in baseline.cells.iter().filter(|(id, _)| !has(id)) {
        if predates(manifest, baseline, cell) {
            let note = format!("`{id}` joined the baseline after this run, so it is not expected.");
            manifest.warnings.push(note);
            continue;
        }
        if has(&format!("{id}{TEXT_ONLY}")) {
            let note = format!("`{id}` has audio in the baseline, but here only text came.");
            manifest.warnings.push(note);
        }
        let workload = cell.workload.clone();
        missing.push(CellInfo { id: id.clone(), workload, ..CellInfo::default() });
    }
    manifest.cells.extend(missing);
}

/// Whether the run is from before the matrix grew by this cell: the baseline's own earlier runs
/// lack it too, and the run has nothing that was added then or since.
fn predates(manifest: &Manifest, baseline: &Baseline, cell: &CellRuns) -> bool {
    let first_date = |cell| baseline.runs_of(cell).map(|(run, _)| run.date).min();
    let Some(joined) = first_date(cell) else { return false };
    let is_older = |info: &CellInfo| {
        baseline.cells.get(&info.id).and_then(first_date).is_some_and(|date| date < joined)
    };
    manifest.started < joined && manifest.cells.iter().all(is_older)
}
