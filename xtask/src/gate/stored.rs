//! Results read back from disk.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::criteria::Criteria;
use super::project::SIM;
use super::{Project, bisect, imported};
use crate::record::{Manifest, Measurement, Progress, RequestRecord, RunFolder, RunKind};
use crate::upstream::{self, Imported};
use crate::{console, metrics};

pub struct Stored {
    pub path: PathBuf,
    /// One for each shard; none for upstream's files.
    pub folders: Vec<RunFolder>,
    pub manifest: Manifest,
    /// What it was judged by when it ran.
    pub criteria: Criteria,
}

impl Stored {
    /// A run folder, or one of upstream's result files or a folder of them.
    pub fn read(path: &Path) -> Result<Self> {
        match RunFolder::is_at(path) {
            true => Self::of_folder(path),
            false => Ok(Self::of_files(upstream::read_one(&[path.to_owned()])?)),
        }
    }

    /// Several paths as one run: shards, of `suite` where they are of several, or upstream's files.
    pub fn read_together(paths: &[PathBuf], suite: Option<&str>) -> Result<Self> {
        let (mut parts, theirs) = Self::sort_out(paths)?;
        if !theirs.is_empty() {
            let files = Self::of_files(upstream::read_one(&theirs)?);
            let Some(ours) = parts.first() else { return Ok(files) };
            bail!(
                "{} is a run folder and {} holds result files; check one kind at a time",
                ours.path.display(),
                files.path.display()
            );
        }
        let is_chosen = |part: &Self| suite == Some(&part.manifest.suite);
        if parts.iter().any(is_chosen) {
            parts.retain(is_chosen);
        }
        super::merge::merge(parts)
    }

    /// Every run among run folders, upstream's result files, and folders of those at any depth.
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let (mut runs, theirs) = Self::sort_out(paths)?;
        runs.extend(upstream::read_runs(&theirs)?.into_iter().map(Self::of_files));
        Ok(runs)
    }

    /// The run folders at or below `paths`, and the paths to read as upstream's results.
    fn sort_out(paths: &[PathBuf]) -> Result<(Vec<Self>, Vec<PathBuf>)> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for path in paths {
            if RunFolder::is_at(path) {
                ours.push(Self::of_folder(path)?);
                continue;
            }
            let mut folders = RunFolder::find(path);
            folders.retain(|folder| !folder.join(bisect::FILE_NAME).exists());
            let mut runs =
                folders.iter().map(|folder| Self::of_folder(folder)).collect::<Result<Vec<_>>>()?;
            if runs.is_empty() || upstream::holds_results(path)? {
                // What an earlier `check` left beside the files must not stand in for them.
                runs.retain(|run| run.manifest.kind != RunKind::Imported);
                theirs.push(path.clone());
            }
            ours.extend(runs);
        }
        Ok((ours, theirs))
    }

    /// Upstream's files take the suite and hardware that they are given; a run folder must have them.
    pub fn file_under(runs: &mut [Self], project: &Project, suite: Option<&str>) -> Result<()> {
        let name = suite.unwrap_or(imported::DEFAULT_SUITE);
        // Detecting hardware runs a tool, so it is done once for real runs and once for simulated.
        let mut keys = BTreeMap::new();
        for run in runs {
            if RunFolder::is_at(&run.path) {
                run.check_is_of(suite, project.hardware.as_deref())?;
                continue;
            }
            let manifest = &mut run.manifest;
            manifest.suite = name.to_owned();
            manifest.hardware = match keys.entry(manifest.simulated) {
                Entry::Occupied(known) => String::clone(known.get()),
                Entry::Vacant(new) => {
                    new.insert(imported::hardware(project, name, manifest.simulated)?).clone()
                }
            };
            let policies = imported::policies(manifest, project.known_suite(name), None);
            run.criteria.policies = policies.collect();
        }
        Ok(())
    }

    fn of_files(Imported { path, mut manifest }: Imported) -> Self {
        manifest.suite = imported::DEFAULT_SUITE.to_owned();
        manifest.hardware = if manifest.simulated { SIM } else { "unknown" }.to_owned();
        let policies = imported::policies(&manifest, None, None).collect();
        Self {
            path,
            folders: Vec::new(),
            manifest,
            criteria: Criteria { policies, ..Criteria::default() },
        }
    }

    fn of_folder(path: &Path) -> Result<Self> {
        let folder = RunFolder::open(path)?;
        let manifest = folder.manifest()?;
        // A gate can be killed before it knows its criteria. Its run is an error by any.
        let is_error = matches!(manifest.progress, Progress::Running | Progress::Error { .. });
        let criteria = match Criteria::read(&folder) {
            Err(_) if is_error => Criteria::default(),
            criteria => criteria?,
        };
        Ok(Self { path: path.to_owned(), manifest, criteria, folders: vec![folder] })
    }

    /// Makes `folder` a whole run folder of this run, as far as judging and reporting need.
    pub fn copy_to(&self, folder: &RunFolder) -> Result<()> {
        // Without a manifest, the next run would take half a copy for someone's own files.
        folder.save_manifest(&Manifest { progress: Progress::Running, ..self.manifest.clone() })?;
        for measurement in &self.manifest.measurements {
            if let Some(requests) = requests(&self.folders, measurement) {
                folder.save_requests(measurement, &requests)?;
            }
        }
        folder.save_manifest(&self.manifest)
    }

    /// Works out, from the stored requests, any percentile that `criteria` names and the run did not.
    pub fn fill_in(&mut self, criteria: &Criteria) {
        for measurement in &mut self.manifest.measurements {
            let Some(policy) = criteria.policies.get(&measurement.cell) else { continue };
            let known = self
                .criteria
                .policies
                .get(&measurement.cell)
                .map_or(Vec::new(), |then| then.metric_names());
            let new: Vec<&str> =
                policy.metric_names().into_iter().filter(|name| !known.contains(name)).collect();
            if new.is_empty() {
                continue;
            }
            // Without its requests the metric stays missing, which the verdict reports.
            let requests = requests(&self.folders, measurement).unwrap_or_default();
            for (name, value) in metrics::values(&requests, &new) {
                measurement.values.entry(name).or_insert(value);
            }
        }
    }
}

/// The verdict rests on the manifest, so a damaged file of requests stops nothing.
fn requests(folders: &[RunFolder], of: &Measurement) -> Option<Vec<RequestRecord>> {
    let folder = folders.iter().find(|folder| folder.has_requests(of))?;
    let left_out = |error| console::warn(&format!("requests are left out: {error:#}"));
    folder.requests(of).map_err(left_out).ok()
}
