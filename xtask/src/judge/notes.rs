//! What a reader should know about the criteria that a run was held to.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::baseline::{Baseline, BaselineFolder, Requirement, Store};
use crate::config::{Cell, Suite, Waiver, nearest};
use crate::project::Project;
use crate::record::{CellInfo, Manifest, RunKind};
use crate::report::{Report, figures};
use crate::runs::{Criteria, differences};

/// A change that moves the goalposts is judged by the old ones, and its reviewer is told.
pub fn on_changes(changes: &[String], reference: &str) -> Option<String> {
    (!changes.is_empty()).then(|| {
        format!(
            "This change itself changes {}. It was judged by those of `{reference}`.",
            changes.join("; ")
        )
    })
}

pub fn changes_to_suite(ours: &Suite, theirs: &Suite) -> Vec<String> {
    let mut changes =
        Vec::from_iter((ours.waivers != theirs.waivers).then(|| "the waivers".to_owned()));
    changes
        .extend((ours.default_tier != theirs.default_tier).then(|| "the default tier".to_owned()));
    changes.extend((ours.interleaves != theirs.interleaves).then(|| "the `comparison`".to_owned()));
    changes.extend((ours.transcriber != theirs.transcriber).then(|| "the transcriber".to_owned()));
    changes.extend((ours.paths != theirs.paths).then(|| "the `paths`".to_owned()));
    let ours = ours.cells_by_id();
    let change = |cell: &Cell| {
        let Some(ours) = ours.get(cell.id.as_str()) else {
            return Some(format!("the matrix, dropping `{}`", cell.id));
        };
        let parts = [
            (ours.tiers != cell.tiers, "tiers"),
            (ours.workload.score != cell.workload.score, "`score`"),
            (ours.policy != cell.policy, "tolerances or objectives"),
            (ours.workload.bounds != cell.workload.bounds, "objectives"),
            (ours.workload.goodput != cell.workload.goodput, "`goodput`"),
            (ours.must_detect != cell.must_detect, "`must_detect`"),
            (ours.failure_rate != cell.failure_rate, "`max_failure_rate`"),
        ];
        parts
            .iter()
            .find(|(differs, _)| *differs)
            .map(|(_, part)| format!("the {part} of `{}`", cell.case))
    };
    changes.extend(theirs.cells.iter().filter_map(change));
    changes.dedup();
    changes
}

pub fn on_no_baseline(
    store: &Store,
    folder: &BaselineFolder,
    wanted: Option<&Requirement>,
) -> Result<Option<String>> {
    let versions: Vec<String> = folder.versions()?.iter().map(ToString::to_string).collect();
    if let Some(wanted) = wanted.filter(|_| !versions.is_empty()) {
        return Ok(Some(format!(
            "No baseline matches `{wanted}`; there is `{}`.",
            versions.join("`, `")
        )));
    }
    let others: Vec<String> =
        store.folders(&folder.suite)?.into_iter().map(|it| it.hardware).collect();
    Ok((!others.is_empty()).then(|| {
        format!(
            "There is no comparable baseline for `{}`, only for `{}`.",
            folder.hardware,
            others.join("`, `")
        )
    }))
}

/// A case that was renamed or removed is no longer gated, which should not go unseen.
pub fn on_dropped_cells(baseline: &Baseline, suite: &Suite, manifest: &Manifest) -> Option<String> {
    let cells = suite.cells_by_id();
    let is_dropped = |id: &&String| !cells.contains_key(id.as_str());
    let dropped: Vec<&str> = baseline.cells.keys().filter(is_dropped).map(String::as_str).collect();
    (manifest.kind != RunKind::Imported && !dropped.is_empty()).then(|| {
        format!(
            "The baseline has `{}`, which the suite no longer measures, so a slowdown there would \
             pass. If that is intended, record a baseline with a new `--version`.",
            dropped.join("`, `")
        )
    })
}

/// Names each waiver for hardware that nothing else knows: no baseline, no release, not `measured`.
/// That is no error, since an objective needs no baseline, but more likely a slip.
pub fn on_stray_waivers(
    project: &Project,
    suite: &Suite,
    measured: Option<&str>,
) -> Result<Vec<String>> {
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

pub fn on_baseline_age(report: &Report, criteria: &Criteria) -> Option<String> {
    let (age, limit) = (report.baseline.as_ref()?.age_days, criteria.max_baseline_age_days);
    (age.unsigned_abs() > limit).then(|| {
        format!("The baseline is {age} days old, past the limit of {limit} (`max_baseline_age`); record it again.")
    })
}

pub fn on_client_slack(manifest: &Manifest) -> Option<String> {
    let allowed = figures::value(manifest.client_slack_ms?, "ms");
    Some(format!(
        "`PERF_GATE_CLIENT_SLACK` let the load generator be {allowed} late, so up to that much of each time may be its own."
    ))
}

/// Cells that the baseline has under another workload.
pub fn on_workloads(manifest: &Manifest, baseline: &Baseline) -> Vec<String> {
    let mismatch = |info: &CellInfo| {
        let changes =
            differences::of_workload(&baseline.cells.get(&info.id)?.workload, &info.workload);
        (!changes.is_empty()).then(|| {
            format!("`{}` is not comparable with the baseline: {}.", info.id, changes.join(", "))
        })
    };
    manifest.cells.iter().filter_map(mismatch).collect()
}
