//! Results read back from disk.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::criteria::Criteria;
use super::project::SIM;
use super::{Project, imported};
use crate::metrics;
use crate::record::{Manifest, RunFolder};
use crate::upstream::{self, Imported};

pub struct Stored {
    pub path: PathBuf,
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

    /// Several paths as one run.
    pub fn read_together(paths: &[PathBuf]) -> Result<Self> {
        match paths {
            [path] => Self::read(path),
            _ if paths.iter().any(|path| RunFolder::is_at(path)) => bail!("give one run folder"),
            _ => Ok(Self::of_files(upstream::read_one(paths)?)),
        }
    }

    /// Every run among run folders, upstream's result files, and folders of those at any depth.
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let (ours, theirs): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|path| RunFolder::is_at(path));
        let imported = upstream::read_runs(&theirs)?.into_iter().map(Self::of_files).map(Ok);
        ours.iter().map(|path| Self::of_folder(path)).chain(imported).collect()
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
        Self { path, manifest, criteria: Criteria { policies, ..Criteria::default() } }
    }

    fn of_folder(path: &Path) -> Result<Self> {
        let folder = RunFolder::open(path)?;
        Ok(Self {
            path: path.to_owned(),
            manifest: folder.manifest()?,
            criteria: Criteria::read(&folder)?,
        })
    }

    /// Works out, from the stored requests, any percentile that `criteria` names and the run did not.
    pub fn fill_in(&mut self, criteria: &Criteria) {
        let Ok(folder) = RunFolder::open(&self.path) else { return };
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
            let requests = folder.requests(measurement).unwrap_or_default();
            for (name, value) in metrics::values(&requests, &new) {
                measurement.values.entry(name).or_insert(value);
            }
        }
    }
}
