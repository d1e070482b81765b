//! Which stored runs may enter a baseline.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Project;
use super::criteria::Criteria;
use super::project::SIM;
use super::stored::Stored;
use crate::record::{Manifest, Measurement, Progress, Purpose, RunKind};
use crate::report::console;
use crate::verdict::{self, CellEvidence, Evidence, Means, Verdict};

/// The runs that may enter one baseline, oldest first. The others are named and left out.
pub fn admissible(
    project: &Project,
    paths: &[PathBuf],
    suite: Option<&str>,
) -> Result<Vec<Stored>> {
    let mut found = Stored::read_all(paths)?;
    Stored::file_under(&mut found, project, suite)?;
    let mut runs = Vec::new();
    for run in found {
        let path = &run.path;
        if run.manifest.kind == RunKind::Imported {
            run.manifest.warnings.iter().for_each(|warning| console::warn(warning));
        }

        match flaw(&run.manifest, &run.criteria) {
            Some(flaw) => console::warn(&format!("{} is left out: {flaw}", path.display())),
            None => runs.push(run),
        }
    }
    runs.sort_by_key(|run| run.manifest.started);
    let first = runs.first().context("no run can enter a baseline, so nothing was written")?;
    for run in &runs {
        let key = |run: &Stored| format!("`{}` on `{}`", run.manifest.suite, run.manifest.hardware);
        let (a, b) = (first.path.display(), run.path.display());
        ensure!(
            key(run) == key(first),
            "{a} is {} but {b} is {}; give them to separate updates",
            key(first),
            key(run)
        );
    }
    Ok(runs)
}

/// Why a run cannot enter any baseline.
pub fn flaw(manifest: &Manifest, criteria: &Criteria) -> Option<String> {
    if manifest.progress != Progress::Finished {
        return Some("it did not finish".to_owned());
    }
    if let Some(fault) = manifest.faults.first() {
        return Some(format!("it is not one whole run. {fault}"));
    }
    if manifest.simulated && manifest.hardware != SIM {
        return Some(format!("it is simulated, and cannot stand for `{}`", manifest.hardware));
    }
    if manifest.measurements.is_empty() {
        return Some("it measured nothing".to_owned());
    }
    failed_cell(manifest, criteria)
}

/// Judges each measurement alone, so that a later good one cannot hide a bad one.
pub fn failed_cell(manifest: &Manifest, criteria: &Criteria) -> Option<String> {
    let alone = |measurement: &Measurement| CellEvidence {
        id: measurement.cell.clone(),
        policy: criteria.policy(&measurement.cell),
        reference: Vec::new(),
        measurements: vec![Measurement { purpose: Purpose::Screen, ..measurement.clone() }],
    };
    let ours = manifest.measurements.iter().filter(|m| m.purpose != Purpose::Base);
    let evidence = Evidence { means: Means::SinglePass, cells: ours.map(alone).collect() };
    let failed =
        verdict::judge(&evidence).cells.into_iter().find(|cell| cell.verdict == Verdict::Failed)?;
    Some(format!("`{}` failed: {}", failed.id, failed.reason))
}
