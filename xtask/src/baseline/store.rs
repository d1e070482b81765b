//! `baselines/<suite>/<hardware>/<version>.toml`.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use semver::Version;

use super::{Baseline, Requirement};
use crate::files::{self, Kind};

#[derive(Debug, Clone)]
pub struct Store(PathBuf);

/// Every version of one suite on one hardware.
#[derive(Debug, Clone)]
pub struct BaselineFolder {
    pub suite: String,
    pub hardware: String,
    folder: PathBuf,
}

impl Store {
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn folder(&self, suite: &str, hardware: &str) -> Result<BaselineFolder> {
        files::check_folder_name(suite)?;
        files::check_folder_name(hardware)?;
        let folder = self.0.join(suite).join(hardware);
        Ok(BaselineFolder { suite: suite.to_owned(), hardware: hardware.to_owned(), folder })
    }

    pub fn suites(&self) -> Result<Vec<String>> {
        folders_in(&self.0)
    }

    /// Those that hold a baseline.
    pub fn folders(&self, suite: &str) -> Result<Vec<BaselineFolder>> {
        let mut folders = Vec::new();
        for hardware in folders_in(&self.0.join(suite))? {
            let folder = self.folder(suite, &hardware)?;
            if !folder.versions()?.is_empty() {
                folders.push(folder);
            }
        }
        Ok(folders)
    }
}

impl BaselineFolder {
    pub fn path(&self, version: &Version) -> PathBuf {
        self.folder.join(format!("{version}.toml"))
    }

    /// Lowest first.
    pub fn versions(&self) -> Result<Vec<Version>> {
        let names = names_in(&self.folder)?;
        let version = |stem: &str| {
            Version::parse(stem).with_context(|| {
                format!(
                    "{}/{stem}.toml must be named for a version, like 0.30.0.toml",
                    self.folder.display()
                )
            })
        };
        let stems = names.iter().filter_map(|name| name.strip_suffix(".toml"));
        let mut versions = stems.map(version).collect::<Result<Vec<_>>>()?;
        versions.sort();
        Ok(versions)
    }

    /// The highest version, or the highest that the requirement allows.
    pub fn select(&self, requirement: Option<&Requirement>) -> Result<Option<Baseline>> {
        let versions = self.versions()?;
        let chosen =
            requirement.map_or(versions.last(), |requirement| requirement.choose(&versions));
        chosen.map(|version| self.read(version)).transpose()
    }

    pub fn read(&self, version: &Version) -> Result<Baseline> {
        let path = self.path(version);
        let baseline = Baseline::parse(&path, &files::text(&path, Kind::Baseline)?)?;
        ensure!(
            baseline.hardware == self.hardware,
            "{} was measured on `{}`, so it cannot stand for `{}`; remove it, and record one there",
            path.display(),
            baseline.hardware,
            self.hardware,
        );
        Ok(Baseline { version: version.clone(), ..baseline })
    }

    pub fn read_all(&self) -> Result<Vec<Baseline>> {
        self.versions()?.iter().map(|version| self.read(version)).collect()
    }

    pub fn find(&self, version: &Version) -> Result<Option<Baseline>> {
        self.path(version).exists().then(|| self.read(version)).transpose()
    }

    /// Reads, changes and writes one version under a lock, so that two updates at once lose nothing.
    pub fn change(
        &self,
        version: &Version,
        change: impl FnOnce(Option<Baseline>) -> Result<Baseline>,
    ) -> Result<Baseline> {
        let cannot = || format!("cannot write to {}", self.folder.display());
        fs::create_dir_all(&self.folder).with_context(cannot)?;
        // The folder itself is the lock, which leaves no file behind to be committed.
        let lock = File::open(&self.folder).with_context(cannot)?;
        lock.lock().with_context(cannot)?;
        files::remove_unfinished(&self.folder);
        let baseline = change(self.find(version)?)?;
        files::write_durably(&self.path(version), &baseline.to_toml()?)?;
        Ok(baseline)
    }
}

fn folders_in(folder: &Path) -> Result<Vec<String>> {
    Ok(names_in(folder)?.into_iter().filter(|name| folder.join(name).is_dir()).collect())
}

/// Sorted, without hidden files; none if the folder does not exist.
fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", folder.display()))?,
    };
    let names = entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut names: Vec<String> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    Ok(names)
}
