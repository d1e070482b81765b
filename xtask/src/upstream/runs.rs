//! Which results make one run, and that run as a manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};

use super::files::{Batch, SavedResult};
use super::variants::tell_apart;
use crate::files;
use crate::record::{CellInfo, Manifest, Measurement, Progress, RunKind, Start};

/// Results further apart than this are of different nights.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(8);

/// The files name neither a suite nor their hardware, so the manifest has neither yet.
#[derive(Clone)]
pub struct Imported {
    /// Its folder, or its first file.
    pub path: PathBuf,
    pub manifest: Manifest,
}

/// Everything as one run. A cell that one folder holds several times has a measurement for each.
pub fn one_run(mut batches: Vec<Batch>) -> Result<Imported> {
    batches.iter_mut().try_for_each(|batch| tell_apart(&mut batch.results))?;
    check_ids(&batches)?;
    let mut homes: BTreeMap<String, (usize, &PathBuf)> = BTreeMap::new();
    for (index, batch) in batches.iter().enumerate() {
        for found in &batch.results {
            let (id, place) =
                (found.reading.key.id(), batch.folder.as_ref().unwrap_or(&found.path));
            let (home, first) = homes.entry(id.clone()).or_insert((index, place));
            ensure!(
                *home == index,
                "{} and {} both hold `{id}`, so they are separate runs; give one run at a time",
                first.display(),
                place.display()
            );
        }
    }
    let (_, path) = homes.into_values().min().context("give a result file or a folder of them")?;
    let path = path.clone();
    let results = in_order(batches.into_iter().flat_map(|batch| batch.results).collect());
    Ok(Imported { path, manifest: manifest(&results)? })
}

/// A run for each folder, and a further one wherever a cell comes round again.
pub fn separate_runs(mut batches: Vec<Batch>) -> Result<Vec<Imported>> {
    for Batch { folder, results } in &mut batches {
        *results = in_order(std::mem::take(results));
        // Without dates, only a shared folder or file shows that results were taken together.
        let together = |a: &SavedResult, b: &SavedResult| {
            is_paused(a, b).map_or(folder.is_some() || a.path == b.path, |paused| !paused)
        };
        results.chunk_by_mut(together).try_for_each(tell_apart)?;
    }
    check_ids(&batches)?;
    let mut runs = Vec::new();
    for Batch { folder, results } in batches {
        let passes = split(results, folder.is_none());
        let whole = folder.filter(|_| passes.len() == 1);
        for results in passes {
            let path = whole.clone().unwrap_or_else(|| results[0].path.clone());
            runs.push(Imported { path, manifest: manifest(&results)? });
        }
    }
    Ok(runs)
}

/// Oldest first.
fn in_order(mut results: Vec<SavedResult>) -> Vec<SavedResult> {
    results.sort_by_key(|found| (found.reading.date.is_none(), found.reading.date));
    results
}

fn is_paused(last: &SavedResult, next: &SavedResult) -> Option<bool> {
    Some(next.reading.date?.duration_since(last.reading.date?) > LONGEST_PAUSE)
}

fn split(results: Vec<SavedResult>, at_pauses: bool) -> Vec<Vec<SavedResult>> {
    let mut runs: Vec<Vec<SavedResult>> = Vec::new();
    let mut ids_of_last = BTreeSet::new();
    for found in results {
        let id = found.reading.key.id();
        let continues = |run: &&mut Vec<SavedResult>| {
            let paused = run.last().and_then(|last| is_paused(last, &found)) == Some(true);
            !(at_pauses && paused || ids_of_last.contains(&id))
        };
        match runs.last_mut().filter(continues) {
            Some(run) => run.push(found),
            None => {
                runs.push(vec![found]);
                ids_of_last.clear();
            }
        }
        ids_of_last.insert(id);
    }
    runs
}

/// An id leaves out what a test's name implies, so two cells could claim the same one.
fn check_ids(batches: &[Batch]) -> Result<()> {
    let mut owners: BTreeMap<String, &SavedResult> = BTreeMap::new();
    let results = batches.iter().flat_map(|batch| &batch.results);
    for found in results.filter(|found| found.reading.completed > 0) {
        let id = found.reading.key.id();
        let owner = owners.entry(id.clone()).or_insert(found);
        let (theirs, ours) = (owner.reading.key.identity(), found.reading.key.identity());
        if let Some(key) = theirs.keys().chain(ours.keys()).find(|k| theirs.get(*k) != ours.get(*k))
        {
            bail!(
                "{} and {} are both `{id}`, but differ in `{key}`; give them under separate suites",
                owner.path.display(),
                found.path.display()
            );
        }
    }
    Ok(())
}

fn manifest(results: &[SavedResult]) -> Result<Manifest> {
    let digests: BTreeSet<&str> = results.iter().map(|found| found.digest.as_str()).collect();
    let models: BTreeSet<&str> =
        results.iter().filter_map(|found| found.reading.key.model.as_deref()).collect();
    let mut manifest = Manifest {
        kind: RunKind::Imported,
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        model: match models.is_empty() {
            true => "unknown".to_owned(),
            false => Vec::from_iter(models).join(", "),
        },
        simulated: is_simulated(results)?,
        started: started(results),
        job: format!("imported-{}", &files::digest(String::from_iter(digests))[..12]),
        progress: Progress::Finished,
        ..Manifest::default()
    };
    // By cell: its place among the cells, and its results so far.
    let mut known: BTreeMap<String, (usize, u32)> = BTreeMap::new();
    for SavedResult { reading, .. } in results {
        let (id, workload) = (reading.key.id(), reading.key.identity());
        let (place, count) = known.entry(id.clone()).or_insert((manifest.cells.len(), 0));
        match manifest.cells.get_mut(*place) {
            None => {
                manifest.cells.push(CellInfo { id: id.clone(), workload, ..CellInfo::default() })
            }
            Some(cell) if reading.completed > 0 => cell.workload = workload,
            Some(_) => {}
        }
        *count += 1;
        let start = *count;
        if manifest.starts.len() < start as usize {
            let started = reading.date.unwrap_or(manifest.started);
            manifest.starts.push(Start { number: start, started, ..Start::default() });
        }
        manifest.measurements.push(Measurement {
            cell: id,
            start,
            completed: reading.completed,
            failures: reading.failures.clone(),
            distortion: reading.distortion.clone(),
            values: reading.values.clone(),
            ..Measurement::default()
        });
    }
    Ok(manifest)
}

fn is_simulated(results: &[SavedResult]) -> Result<bool> {
    let first = |simulated| results.iter().find(|found| found.reading.simulated == simulated);
    if let Some((simulated, real)) = first(true).zip(first(false)) {
        let (simulated, real) = (simulated.path.display(), real.path.display());
        bail!("{simulated} is simulated and {real} is not; give them separately");
    }
    Ok(first(true).is_some())
}

fn started(results: &[SavedResult]) -> Timestamp {
    let written =
        |found: &SavedResult| found.path.metadata().ok()?.modified().ok()?.try_into().ok();
    let stated = results.iter().filter_map(|found| found.reading.date).min();
    stated.or_else(|| results.iter().filter_map(written).min()).unwrap_or_default()
}
