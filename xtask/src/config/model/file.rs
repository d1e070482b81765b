//! A whole config file: its suites, and where their baselines are.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};

use crate::config::{Suite, unknown};

#[derive(Debug, Clone)]
pub struct Config {
    pub path: PathBuf,
    /// Of its text.
    pub digest: String,
    /// The file's folder, absolute. Paths inside the file are relative to it.
    pub root: PathBuf,
    /// Relative to `root`.
    pub baselines: PathBuf,
    pub default_suite: Option<String>,
    pub suites: BTreeMap<String, Suite>,
    /// The hardware keys on which each suite must pass for a release.
    pub release: Option<BTreeMap<String, Vec<String>>>,
}

impl Config {
    /// The suite named, else the default one, else the only one.
    pub fn suite(&self, name: Option<&str>) -> Result<&Suite> {
        let path = self.path.display();
        let names: Vec<&str> = self.suites.keys().map(String::as_str).collect();
        let name = match (name.or(self.default_suite.as_deref()), names.as_slice()) {
            (_, []) => bail!("{path} has no suite; add a [suite.NAME] table"),
            (Some(name), _) | (None, &[name]) => name,
            (None, _) => bail!(
                "{path} has no `default_suite`; set it, or choose with --suite from: {}",
                names.join(", ")
            ),
        };
        self.suites.get(name).ok_or_else(|| {
            anyhow!(
                "{path}: {} Suites: {}",
                unknown("suite", name, names.clone()),
                names.join(", ")
            )
        })
    }
}
