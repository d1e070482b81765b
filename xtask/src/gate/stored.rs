//! Results read back from disk.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::criteria::Criteria;
use crate::metrics;
use crate::record::{Manifest, RunFolder};

pub struct Stored {
    pub path: PathBuf,
    pub manifest: Manifest,
    /// What it was judged by when it ran.
    pub criteria: Criteria,
}

impl Stored {
    pub fn read(path: &Path) -> Result<Self> {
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
