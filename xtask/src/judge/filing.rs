//! The suite and hardware that a stored run is judged under.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::criteria::adopt;
use crate::project::{Project, hardware};
use crate::record::Manifest;
use crate::runs::{self, StoredRun};

/// Upstream's files take those that they are given. A run folder knows its own, and no flag can relabel it.
pub struct Filing<'a> {
    project: &'a Project,
    suite: Option<&'a str>,
    /// Detecting hardware runs a tool, so it is done once for real results and once for simulated.
    keys: BTreeMap<bool, String>,
}

/// For a command that only shows runs. This machine says nothing about where upstream's files were
/// made, so its hardware is not detected.
pub fn file_as_given(
    project: &Project,
    run: &mut StoredRun,
    suite: Option<&str>,
    hardware: Option<&str>,
) {
    if run.is_result_files() {
        let named = hardware.filter(|_| !run.manifest.simulated);
        let hardware = named.unwrap_or(&run.manifest.hardware).to_owned();
        adopt(project, run, suite.unwrap_or(runs::DEFAULT_SUITE), &hardware);
    }
}

impl<'a> Filing<'a> {
    pub fn new(project: &'a Project, suite: Option<&'a str>) -> Self {
        Self { project, suite, keys: BTreeMap::new() }
    }

    pub fn file(&mut self, run: StoredRun) -> Result<StoredRun> {
        let (path, Manifest { suite, hardware, .. }) = (run.path.display(), &run.manifest);
        let labels = [
            ("suite", self.suite, suite),
            ("hardware", self.project.hardware.as_deref(), hardware),
        ];
        for (what, asked, actual) in labels.into_iter().filter(|_| !run.is_result_files()) {
            let asked = asked.unwrap_or(actual);
            ensure!(
                asked == actual,
                "{path} has the {what} `{actual}`, not `{asked}`; drop --{what}, or give another run"
            );
        }
        self.label(run)
    }

    /// For a run that is known to fit the flags.
    pub fn label(&mut self, mut run: StoredRun) -> Result<StoredRun> {
        if run.is_result_files() {
            let (suite, simulated) =
                (self.suite.unwrap_or(runs::DEFAULT_SUITE), run.manifest.simulated);
            if !self.keys.contains_key(&simulated) {
                self.keys
                    .insert(simulated, hardware::key_of_results(self.project, suite, simulated)?);
            }
            adopt(self.project, &mut run, suite, &self.keys[&simulated]);
        }
        Ok(run)
    }
}
