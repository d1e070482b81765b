//! Moving a folder's result out of the next run's way.
//!
//! A pipeline's next step posts whatever it finds in `--out`, so an earlier result goes before
//! anything can stop the new command. It is only moved, and is deleted once there is a new result.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::IgnoredAny;

use super::own_files::CONCLUSIONS;
use super::{MANIFEST, RunFolder};
use crate::files;
use crate::record::{Manifest, Progress, Roster};

/// Where the earlier result waits. Searches for runs pass over hidden folders.
pub const EARLIER: &str = ".earlier-run";

impl RunFolder {
    /// Moves the verdict and the reports aside. `check` can write them again.
    pub fn withdraw_conclusions(&self) -> Result<()> {
        // Anyone's folder can hold a `report.md`.
        let is_ours = |name: &str| files::read_json::<IgnoredAny>(&self.path.join(name)).is_ok();
        match [Self::VERDICT, MANIFEST, Self::ROSTER].into_iter().any(is_ours) {
            true if self.would_push_out_more() => {
                self.dispose(CONCLUSIONS.map(PathBuf::from), true)
            }
            true => set_aside(&self.path, &CONCLUSIONS),
            false => Ok(()),
        }
    }

    /// Moves the whole run aside. What stays reads as an error, for whoever expects the next run
    /// here, and has no `sources`, since it is no attempt at any run.
    pub fn withdraw_run(&self) -> Result<()> {
        let message = format!(
            "the command that was to write here stopped before it began; an earlier run's results are in {EARLIER}"
        );
        let is_deleted = self.would_push_out_more();
        if Self::has_suites(&self.path) {
            let mut roster = self.roster()?;
            self.withdraw_conclusions()?;
            self.dispose(self.files_of_suites()?, is_deleted)?;
            (!is_deleted).then(|| self.earlier().save_roster(&roster)).transpose()?;
            for suite in &mut roster.suites {
                (suite.left_out, suite.error) = (None, Some(message.clone()));
            }
            return self.save_roster(&Roster { sources: None, ..roster });
        }
        let manifest = self.manifest()?;
        let mut files = self.own_files(&manifest);
        files.extend((!is_deleted).then(|| MANIFEST.into()));
        self.withdraw_conclusions()?;
        self.dispose(files, is_deleted)?;
        let (starts, measurements, pairs, profile, sources) = Default::default();
        let progress = Progress::Error { message };
        self.save_manifest(&Manifest {
            progress,
            starts,
            measurements,
            pairs,
            profile,
            sources,
            ..manifest
        })
    }

    pub fn earlier(&self) -> Self {
        Self::at(&self.path.join(EARLIER))
    }

    /// For when this folder has a new result. A failure only leaves more on the disk.
    pub fn drop_earlier(&self) {
        let _ = fs::remove_dir_all(self.path.join(EARLIER));
    }

    /// In its own run, or in that of any of its suites.
    pub fn has_measurements(&self) -> bool {
        let has = |folder: &Self| folder.manifest().is_ok_and(|it| !it.measurements.is_empty());
        has(self) || self.suite_folders().iter().any(has)
    }

    /// A run that measured nothing must not push out one that did.
    fn would_push_out_more(&self) -> bool {
        let earlier = self.earlier().path;
        (Self::is_at(&earlier) || Self::has_suites(&earlier)) && !self.has_measurements()
    }

    fn files_of_suites(&self) -> Result<Vec<PathBuf>> {
        let mut names = Vec::new();
        for suite in self.suite_folders() {
            suite.drop_earlier();
            suite.remove_unfinished();
            let _ = fs::remove_dir(suite.path.join("logs"));
            let rest = CONCLUSIONS.into_iter().chain([MANIFEST]).map(PathBuf::from);
            let place = suite.path.strip_prefix(&self.path)?;
            let own = suite.own_files(&suite.manifest()?).into_iter().chain(rest);
            names.extend(own.map(|name| place.join(name)));
        }
        Ok(names)
    }

    fn dispose(&self, names: impl IntoIterator<Item = PathBuf>, is_deleted: bool) -> Result<()> {
        for name in names.into_iter().filter(|name| self.path.join(name).exists()) {
            match is_deleted {
                true => fs::remove_file(self.path.join(name))?,
                false => move_file(&self.path, &self.earlier().path, &name)?,
            }
        }
        Ok(())
    }
}

/// Moves those of `names` that exist into the folder's place for an earlier result, in place of
/// what was there.
pub fn set_aside(folder: &Path, names: &[&str]) -> Result<()> {
    let present: Vec<&Path> =
        names.iter().map(Path::new).filter(|name| folder.join(name).is_file()).collect();
    if !present.is_empty() {
        RunFolder::at(folder).drop_earlier();
    }
    present.iter().try_for_each(|name| move_file(folder, &folder.join(EARLIER), name))
}

fn move_file(from: &Path, to: &Path, name: &Path) -> Result<()> {
    let (old, new) = (from.join(name), to.join(name));
    let moved =
        new.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(&old, &new));
    moved.with_context(|| format!("cannot move {} aside", old.display()))?;
    // Only an empty folder can be removed this way.
    let _ =
        old.ancestors().skip(1).take_while(|folder| *folder != from).try_for_each(fs::remove_dir);
    Ok(())
}
