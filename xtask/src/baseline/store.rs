//! `baselines/<suite>/<hardware>/<version>.toml`.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use semver::Version;

use super::{Baseline, Calibration, Requirement};
use crate::files::{self, Kind, Staged};
use crate::git::Revision;
use crate::record::RunFolder;

#[derive(Debug, Clone)]
pub struct Store {
    folder: PathBuf,
    /// Without one, the files are those on disk.
    revision: Option<Revision>,
}

/// Every version of one suite on one hardware.
#[derive(Debug, Clone)]
pub struct BaselineFolder {
    pub suite: String,
    pub hardware: String,
    files: Store,
}

impl Store {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder, revision: None }
    }

    /// As a commit has it. Only the files that are used are read.
    pub fn in_revision(revision: Revision, folder: PathBuf) -> Self {
        Self { folder, revision: Some(revision) }
    }

    pub fn folder(&self, suite: &str, hardware: &str) -> Result<BaselineFolder> {
        files::check_folder_name(suite)?;
        files::check_folder_name(hardware)?;
        let files = self.below(suite).below(hardware);
        Ok(BaselineFolder { suite: suite.to_owned(), hardware: hardware.to_owned(), files })
    }

    pub fn suites(&self) -> Result<Vec<String>> {
        self.subfolders()
    }

    /// Those that hold a baseline.
    pub fn folders(&self, suite: &str) -> Result<Vec<BaselineFolder>> {
        let mut folders = Vec::new();
        for hardware in self.below(suite).subfolders()? {
            let folder = self.folder(suite, &hardware)?;
            if !folder.versions()?.is_empty() {
                folders.push(folder);
            }
        }
        Ok(folders)
    }

    fn below(&self, name: &str) -> Self {
        Self { folder: self.folder.join(name), revision: self.revision.clone() }
    }

    fn subfolders(&self) -> Result<Vec<String>> {
        Ok(self
            .entries()?
            .into_iter()
            .filter_map(|(name, is_folder)| is_folder.then_some(name))
            .collect())
    }

    /// Each name, and whether it is a folder. Sorted, and without hidden ones.
    fn entries(&self) -> Result<Vec<(String, bool)>> {
        let mut entries = match &self.revision {
            Some(revision) => revision.entries(&self.folder)?,
            None => entries_on_disk(&self.folder)?,
        };
        entries.retain(|(name, _)| !name.starts_with('.'));
        entries.sort();
        Ok(entries)
    }

    fn text(&self, path: &Path) -> Result<String> {
        self.revision.as_ref().map_or_else(|| files::text(path, Kind::Baseline), |it| it.text(path))
    }
}

impl BaselineFolder {
    pub fn path(&self, version: &Version) -> PathBuf {
        self.files.folder.join(format!("{version}.toml"))
    }

    /// Lowest first.
    pub fn versions(&self) -> Result<Vec<Version>> {
        let names = self.files.entries()?;
        let version = |stem: &str| {
            Version::parse(stem).with_context(|| {
                format!(
                    "{}/{stem}.toml must be named for a version, like 0.30.0.toml",
                    self.files.folder.display()
                )
            })
        };
        let stems = names.iter().filter_map(|(name, _)| name.strip_suffix(".toml"));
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
        let baseline = Baseline::parse(&path, &self.files.text(&path)?)?;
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

    pub fn calibration_path(&self) -> PathBuf {
        self.files.folder.join(RunFolder::CALIBRATION)
    }

    pub fn calibration(&self) -> Result<Option<Calibration>> {
        if self.files.entries()?.iter().all(|(name, _)| name != RunFolder::CALIBRATION) {
            return Ok(None);
        }
        let path = self.calibration_path();
        let read = files::parse_json(&path, &self.files.text(&path)?);
        let calibration: Calibration = read.context("run `calibrate --save` again")?;
        let mut noises = calibration.cells.values().flat_map(|cell| cell.metrics.values());
        ensure!(
            noises.all(|noise| noise.start > 0.0 && noise.rounds > 0),
            "{} has a noise or a number of rounds of 0; run `calibrate --save` again",
            path.display()
        );
        Ok(Some(calibration))
    }

    pub fn check_writable(&self) -> Result<()> {
        files::check_writable(&self.files.folder)
    }

    /// Held from reading a baseline until it is written, so that two updates at once lose nothing.
    pub fn lock(&self) -> Result<File> {
        let folder = &self.files.folder;
        let cannot = || format!("cannot write to {}", folder.display());
        fs::create_dir_all(folder).with_context(cannot)?;
        // The folder itself is the lock, which leaves no file behind to be committed.
        let lock = File::open(folder).with_context(cannot)?;
        lock.lock().with_context(cannot)?;
        files::remove_unfinished(folder);
        Ok(lock)
    }

    pub fn stage(&self, baseline: &Baseline) -> Result<Staged> {
        Staged::durable(&self.path(&baseline.version), &baseline.to_toml()?)
    }
}

/// None if the folder does not exist.
fn entries_on_disk(folder: &Path) -> Result<Vec<(String, bool)>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", folder.display()))?,
    };
    Ok(entries
        .flatten()
        .map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path().is_dir()))
        .collect())
}
