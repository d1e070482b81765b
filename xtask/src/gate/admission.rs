//! Which stored runs may enter a baseline.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Project;
use super::criteria::Criteria;
use super::project::SIM;
use super::stored::Stored;
use crate::console;
use crate::record::{Manifest, Measurement, Progress, Purpose, RunKind, Shard};
use crate::verdict::{self, CellEvidence, Confirmation, Evidence, Verdict};

/// The runs that may enter one baseline, oldest first. The others are named and left out.
pub fn admissible(
    project: &Project,
    paths: &[PathBuf],
    suite: Option<&str>,
) -> Result<Vec<Stored>> {
    let mut found = Stored::read_all(paths)?;
    Stored::file_under(&mut found, project, suite)?;
    let gaps: Vec<_> = found.iter().map(|run| missing_shard(&run.manifest, &found)).collect();
    let mut runs = Vec::new();
    for (run, gap) in found.into_iter().zip(gaps) {
        let path = &run.path;
        if run.manifest.kind == RunKind::Imported {
            run.manifest.warnings.iter().for_each(|warning| console::warn(warning));
        }

        match flaw(&run.manifest, &run.criteria).or(gap) {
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

/// A shard enters only with all the others of its run, or the baseline would lack their cells.
fn missing_shard(manifest: &Manifest, among: &[Stored]) -> Option<String> {
    let Shard { index: own, count, matrix } = manifest.shard.as_ref()?;
    let key = |run: &Manifest| (run.suite.clone(), run.hardware.clone(), run.commit.clone());
    let is_there = |index: &u32| {
        let wanted = Some(Shard { index: *index, count: *count, matrix: matrix.clone() });
        among.iter().any(|Stored { manifest: other, criteria, .. }| {
            let had_no_cells = || other.cells.is_empty() && other.progress == Progress::Finished;
            other.shard == wanted
                && key(other) == key(manifest)
                && (had_no_cells() || flaw(other, criteria).is_none())
        })
    };
    let missing = (1..=*count).find(|index| !is_there(index))?;
    Some(format!("it is shard {own}/{count}, and no usable shard {missing}/{count} came with it"))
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
    if let Err(error) = super::hardware::check_named(&manifest.hardware) {
        return Some(error.to_string());
    }
    if manifest.measurements.is_empty() {
        return Some("it measured nothing".to_owned());
    }
    failed_cell(manifest, criteria).or_else(|| distorted_cell(manifest))
}

/// A cell with nothing but distorted measurements.
pub fn distorted_cell(manifest: &Manifest) -> Option<String> {
    let ours = || manifest.measurements.iter().filter(|taken| taken.purpose != Purpose::Base);
    ours().find_map(|taken| {
        let how = taken.distortion.as_ref()?;
        let is_all = ours().all(|other| other.cell != taken.cell || other.distortion.is_some());
        is_all.then(|| format!("`{}` is distorted: the load generator {how}", taken.cell))
    })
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
    let evidence = Evidence { means: Confirmation::SinglePass, cells: ours.map(alone).collect() };
    let failed =
        verdict::judge(&evidence).cells.into_iter().find(|cell| cell.verdict == Verdict::Failed)?;
    Some(format!("`{}` failed: {}", failed.id, failed.reason))
}
