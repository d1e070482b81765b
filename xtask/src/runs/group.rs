//! What was found, as runs: one, one for each suite and hardware, or each by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::StoredRun;
use super::find::{Found, Sighting};
use super::merge::merge;
use crate::record::RunKind;
use crate::report::history::Skipped;
use crate::upstream::{self, Batch, Imported};

/// A run that is read when its turn comes.
pub enum Source {
    Folder(PathBuf),
    Results(Box<Imported>),
}

impl Source {
    pub fn path(&self) -> &Path {
        match self {
            Self::Folder(path) => path,
            Self::Results(results) => &results.path,
        }
    }

    pub fn read(&self) -> Result<StoredRun> {
        match self {
            Self::Folder(path) => StoredRun::read(path),
            Self::Results(results) => Ok(StoredRun::of_results(Imported::clone(results))),
        }
    }
}

impl Found {
    /// Shards, of `suite` where they are of several, or upstream's files.
    pub fn into_one_run(mut self, suite: Option<&str>) -> Result<StoredRun> {
        let mut run = match self.batches.is_empty() {
            true => self.merge_folders(suite)?,
            false => self.merge_results()?,
        };
        run.manifest.warnings.extend(self.passed_over.into_iter().map(|skip| skip.reason));
        Ok(run)
    }

    /// Drops the run folders of other suites, if there is one of this.
    pub fn prefer(&mut self, suite: Option<&str>) {
        let is_chosen = |run: &Sighting| suite == Some(&run.suite);
        if self.folders.iter().any(is_chosen) {
            self.folders.retain(is_chosen);
        }
    }

    /// By suite and hardware.
    pub fn run_of_each_target(&self) -> Result<BTreeMap<(String, String), StoredRun>> {
        let mut targets: BTreeMap<_, Vec<StoredRun>> = BTreeMap::new();
        for Sighting { path, suite, hardware, .. } in &self.folders {
            targets
                .entry((suite.clone(), hardware.clone()))
                .or_default()
                .push(StoredRun::read(path)?);
        }
        targets.into_iter().map(|(target, parts)| Ok((target, merge(parts)?))).collect()
    }

    /// Oldest first, and each once. The result files of one folder are one run, until a cell comes
    /// round again.
    pub fn each_run(&mut self) -> Result<Vec<Source>> {
        self.passed_over.extend(self.gaps());
        let results = upstream::separate_runs(std::mem::take(&mut self.batches))?;
        Ok(self.in_order(results))
    }

    /// The same for a history, in which a long pause ends a run too, and no folder spoils another.
    pub fn each_night(&mut self) -> Vec<Source> {
        self.unusable.extend(self.gaps());
        let mut results = Vec::new();
        for batch in std::mem::take(&mut self.batches) {
            let path = batch.results[0].path.display().to_string();
            match upstream::separate_runs(vec![Batch { folder: None, ..batch }]) {
                Ok(runs) => results.extend(runs),
                Err(error) => self.unusable.push(Skipped { path, reason: format!("{error:#}") }),
            }
        }
        self.in_order(results)
    }

    fn merge_folders(&mut self, suite: Option<&str>) -> Result<StoredRun> {
        self.prefer(suite);
        let suites =
            Vec::from_iter(BTreeSet::from_iter(self.folders.iter().map(|run| &*run.suite)));
        ensure!(
            suites.len() < 2,
            "these runs are of the suites `{}`; choose one with --suite; `check --all-suites` judges them together",
            suites.join("`, `")
        );
        merge_sightings(&Vec::from_iter(&self.folders), false)
    }

    fn merge_results(&mut self) -> Result<StoredRun> {
        let results = StoredRun::of_results(upstream::one_run(std::mem::take(&mut self.batches))?);
        for run in std::mem::take(&mut self.folders) {
            let (ours, theirs) = (run.path.display(), results.path.display());
            ensure!(
                run.kind == RunKind::Imported,
                "{ours} is a run folder and {theirs} holds result files; check one kind at a time"
            );
            self.pass_over(&run.path, "is what `check` made of result files");
        }
        Ok(results)
    }

    fn in_order(&mut self, results: Vec<Imported>) -> Vec<Source> {
        let folders = std::mem::take(&mut self.folders);
        let whole_runs = folders.iter().filter(|run| run.shard.is_none());
        let in_whole_runs: BTreeSet<_> =
            whole_runs.flat_map(|run| run.starts.iter().map(|at| (&run.suite, at))).collect();
        let (mut seen, mut runs) = (BTreeSet::new(), Vec::new());
        for run in &folders {
            // `check` copies the run that it judges, and an artifact may have been fetched twice.
            if !seen.insert((&run.suite, &run.hardware, &run.job, run.started, run.shard)) {
                self.pass_over(&run.path, "is a copy of another run");
            } else if run.shard.is_some()
                && run.starts.iter().any(|at| in_whole_runs.contains(&(&run.suite, at)))
            {
                self.pass_over(&run.path, "is a shard of a merged run that is here too");
            } else {
                runs.push((run.started, Source::Folder(run.path.clone())));
            }
        }
        runs.extend(
            results.into_iter().map(|run| (run.manifest.started, Source::Results(Box::new(run)))),
        );
        runs.sort_by_key(|(started, _)| *started);
        runs.into_iter().map(|(_, source)| source).collect()
    }
}

/// `parts` are of one suite, which may be whole in one of the shards of several suites.
pub(super) fn merge_sightings(parts: &[&Sighting], are_of_shards: bool) -> Result<StoredRun> {
    let whole = merge(parts.iter().map(|run| StoredRun::read(&run.path)).collect::<Result<_>>()?)?;
    // Shards that do not fit are a broken run. Whole runs that do not fit were never one.
    let are_shards = are_of_shards || parts.iter().any(|run| run.shard.is_some());
    let are_separate = !are_shards && whole.folders.len() < parts.len();
    if let Some(fault) = whole.manifest.faults.last().filter(|_| are_separate) {
        bail!("these are separate runs, not shards; give one at a time, or use `history`. {fault}");
    }
    Ok(whole)
}
