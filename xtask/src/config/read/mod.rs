//! Finding `perf-gate.toml`, and turning its keys into the model. Each mistake is told with its place.

mod capacity;
mod case;
mod dataset;
mod derived;
mod goodput;
mod limits;
mod probe;
mod published;
mod random;
mod rules;
mod score;
mod server;
mod session;
mod suite;
mod threshold;
mod values;
mod visual;
mod waiver;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::keys::FileKeys;
use super::source::Source;
use super::{Config, Suite, unknown};
use crate::files::{self, Kind};

pub const FILE_NAME: &str = "perf-gate.toml";

impl Config {
    /// The file named, or else the nearest upward from the working directory, if there is one.
    pub fn find(named: Option<&Path>) -> Result<Option<Self>> {
        if let Some(path) = named {
            return Self::load(path).map(Some);
        }
        let here = std::env::current_dir().context("cannot tell the working directory")?;
        let found = here.ancestors().map(|folder| folder.join(FILE_NAME)).find(|p| p.is_file());
        found.map(|path| Self::load(path.strip_prefix(&here).unwrap_or(&path))).transpose()
    }

    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(path, &files::text(path, Kind::Config)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let source = Source { path, text };
        let keys: FileKeys = source.parse()?;
        if *keys.format.get_ref() == 0 {
            return Err(source.error(&keys.format, "formats start at 1; write `format = 1`"));
        }
        let suites = suite::read_all(source, &keys.suite)?;
        if let Some(name) =
            keys.default_suite.as_ref().filter(|n| !suites.contains_key(n.get_ref()))
        {
            let valid = suites.keys().map(String::as_str);
            return Err(source.error(name, unknown("suite", name.get_ref(), valid)));
        }
        let mut root = std::path::absolute(path)?;
        root.pop();
        Ok(Self {
            path: path.to_owned(),
            digest: files::digest(text),
            release: release(source, &keys, &suites)?,
            root: root.canonicalize().unwrap_or(root),
            baselines: keys.baselines.unwrap_or_else(|| "baselines".into()),
            default_suite: keys.default_suite.map(toml::Spanned::into_inner),
            suites,
        })
    }
}

fn release(
    source: Source,
    keys: &FileKeys,
    suites: &BTreeMap<String, Suite>,
) -> Result<Option<BTreeMap<String, Vec<String>>>> {
    // An empty table must not mean that nothing is required.
    let Some(table) = keys.release.as_ref().filter(|table| !table.is_empty()) else {
        return Ok(None);
    };
    let mut required = BTreeMap::new();
    for (suite, hardware) in table {
        if !suites.contains_key(suite.get_ref()) {
            let valid = suites.keys().map(String::as_str);
            return Err(source.error(suite, unknown("suite", suite.get_ref(), valid)));
        }
        source.read(hardware, |keys| {
            keys.0.iter().try_for_each(|key| files::check_folder_name(key))
        })?;
        required.insert(suite.get_ref().clone(), hardware.get_ref().0.clone());
    }
    Ok(Some(required))
}
