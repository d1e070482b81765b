//! The only reader of run folders and of upstream's results. It knows nothing of today's config.
//!
//! Whatever lies under the paths given becomes part of exactly one run, or is named: as unusable,
//! or as passed over with the reason.

mod artifacts;
mod criteria;
pub mod differences;
mod find;
mod group;
mod merge;
mod older;
mod recorded;
mod several;
mod verdict_file;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::Policy;
use crate::metrics;
use crate::record::{
    Manifest, Measurement, RequestRecord, RunFolder, RunKind, SIM, UNKNOWN_HARDWARE,
};
use crate::upstream::Imported;

pub use criteria::{Criteria, today};
pub use find::{Wanted, find};
pub use group::Source;
pub use several::{Several, SuiteChoice};
pub use verdict_file::{read_verdict, verdict_file};

/// What upstream's results are filed under until they are given a suite.
pub const DEFAULT_SUITE: &str = "upstream";

#[derive(Clone)]
pub struct StoredRun {
    pub path: PathBuf,
    /// One for each shard; none for upstream's files.
    pub folders: Vec<RunFolder>,
    pub manifest: Manifest,
    /// What it was judged by when it ran.
    pub criteria: Criteria,
}

impl StoredRun {
    pub fn read(path: &Path) -> Result<Self> {
        let folder = RunFolder::at(path);
        let mut manifest = folder.manifest()?;
        let mut criteria = match Criteria::read(&folder) {
            // A gate can be killed before it knows its criteria. Its run is an error by any.
            Err(_) if manifest.progress.is_error() => Criteria::default(),
            criteria => criteria?,
        };
        older::complete_run(&mut manifest, &mut criteria);
        Ok(Self { path: path.to_owned(), manifest, criteria, folders: vec![folder] })
    }

    fn of_results(Imported { path, mut manifest }: Imported) -> Self {
        manifest.suite = DEFAULT_SUITE.to_owned();
        manifest.hardware = if manifest.simulated { SIM } else { UNKNOWN_HARDWARE }.to_owned();
        Self { path, folders: Vec::new(), manifest, criteria: Criteria::default() }
    }

    /// Such files name neither their suite nor their hardware.
    pub fn is_result_files(&self) -> bool {
        self.folders.is_empty() && self.manifest.kind == RunKind::Imported
    }

    /// Works out, from the stored requests, any percentile that `criteria` names and the run did not.
    pub fn fill_in(&mut self, criteria: &Criteria) {
        for index in 0..self.manifest.measurements.len() {
            let taken = &self.manifest.measurements[index];
            let [now, then] = [criteria, &self.criteria]
                .map(|it| it.policies.get(&taken.cell).map_or(Vec::new(), Policy::metric_names));
            let new: Vec<&str> = now.into_iter().filter(|name| !then.contains(name)).collect();
            // Without its requests the metric stays missing, which the verdict reports.
            match (!new.is_empty()).then(|| self.requests(taken)).flatten() {
                Some(Ok(requests)) => {
                    let values = &mut self.manifest.measurements[index].values;
                    for (name, value) in metrics::values(&requests, &new) {
                        values.entry(name).or_insert(value);
                    }
                }
                Some(Err(error)) => {
                    self.manifest.warnings.push(format!("Requests are left out: {error:#}."))
                }
                None => {}
            }
        }
    }

    /// `None` if they were not kept.
    fn requests(&self, of: &Measurement) -> Option<Result<Vec<RequestRecord>>> {
        Some(self.folders.iter().find(|folder| folder.has_requests(of))?.requests(of))
    }
}
