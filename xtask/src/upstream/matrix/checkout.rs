//! Upstream's checkout, at whose top the imported config is to be saved.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use crate::config::{Config, FILE_NAME, Plan, Selection};
use crate::workload;

pub struct Checkout {
    /// The working directory, if the test file lies in no checkout.
    top: PathBuf,
    /// The test file's.
    folder: PathBuf,
}

impl Checkout {
    pub fn around(test_file: &Path) -> Result<Self> {
        let file = test_file.canonicalize()?;
        let folder = file.parent().unwrap_or(&file).to_owned();
        let is_top = |above: &&Path| {
            above.join("vllm_omni").is_dir() && file.starts_with(above.join("tests"))
        };
        let top = folder.ancestors().find(is_top).map(Path::to_owned);
        Ok(Self { top: top.map_or_else(|| Path::new(".").canonicalize(), Ok)?, folder })
    }

    /// The path from the top, if the file is there. Upstream's runners start some servers at the
    /// top and others in `tests/`.
    pub fn find(&self, path: &str) -> Option<String> {
        let starts = [self.top.clone(), self.top.join("tests"), self.folder.clone()];
        let places = starts.map(|start| tidy(&start.join(path)));
        let from_top =
            |place: &PathBuf| Some(place.strip_prefix(&self.top).ok()?.to_str()?.to_owned());
        let found = places.iter().filter(|place| place.exists()).find_map(from_top);
        found.or(Some(path.to_owned()).filter(|path| self.top.join(path).exists()))
    }

    /// A stage config that is named without its folder.
    pub fn find_stage_config(&self, name: &str) -> Option<String> {
        ["../stage_configs", "../deploy", "vllm_omni/deploy"]
            .iter()
            .find_map(|folder| self.find(&format!("{folder}/{name}")))
    }

    /// Where a file that is not there would be: a path that climbs starts from `tests/`.
    pub fn expected(path: &str) -> &str {
        path.strip_prefix("../").unwrap_or(path)
    }

    /// Why `plan` would refuse each suite that it would.
    pub fn obstacles(&self, config: &str) -> Vec<String> {
        let Ok(config) = Config::parse(Path::new(FILE_NAME), config) else { return Vec::new() };
        let plan = |suite| {
            let mut plan = Plan::new(&self.top, suite, &Selection::default())?;
            plan.check_command()?;
            workload::open(&self.top, &mut plan.suite.cells, &plan.suite.server.env)
        };
        let obstacle = |(name, suite)| {
            let error = format!("{:#}", plan(suite).err()?);
            Some(format!("suite `{name}` does not plan here yet: {}", error.lines().next()?))
        };
        config.suites.iter().filter_map(obstacle).collect()
    }
}

/// Without following links, which may lead out of the checkout.
fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(tidied.pop()),
            other => tidied.push(other),
        }
    }
    tidied
}
