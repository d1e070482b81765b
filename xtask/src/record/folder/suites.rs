//! The folder of several suites: their roster, and an ordinary run folder for each.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{MANIFEST, RunFolder};
use crate::files;
use crate::record::Roster;

const SUITES: &str = "suites";

impl RunFolder {
    pub fn has_suites(path: &Path) -> bool {
        let file = path.join(Self::ROSTER);
        // Anyone's folder of results can hold a file of that name.
        file.is_file() && (path.join(Self::VERDICT).exists() || Self::at(path).roster().is_ok())
    }

    /// Moves an earlier run out of the way of this one.
    pub fn begin_suites(&self, roster: &Roster) -> Result<()> {
        self.make_room(MANIFEST)?;
        self.save_roster(roster)
    }

    pub fn roster(&self) -> Result<Roster> {
        let path = self.path.join(Self::ROSTER);
        let roster: Roster = files::read_json(&path)?;
        let mut names = roster.suites.iter().map(|suite| files::check_folder_name(&suite.name));
        names.try_for_each(|checked| checked).with_context(|| path.display().to_string())?;
        Ok(roster)
    }

    pub fn save_roster(&self, roster: &Roster) -> Result<()> {
        files::write_json(&self.path.join(Self::ROSTER), roster)
    }

    pub fn of_suite(&self, name: &str) -> PathBuf {
        self.path.join(SUITES).join(name)
    }

    /// Whether a path lies among its suites, and would be moved aside with them.
    pub fn holds_in_suites(&self, path: &Path) -> bool {
        let [suites, path] = [&self.path.join(SUITES), path].map(Path::canonicalize);
        Self::has_suites(&self.path)
            && suites.is_ok_and(|it| path.is_ok_and(|path| path.starts_with(it)))
    }

    /// Those that hold a run.
    pub fn suite_folders(&self) -> Vec<Self> {
        let entries = fs::read_dir(self.path.join(SUITES)).into_iter().flatten().flatten();
        let paths = entries.map(|entry| entry.path()).filter(|path| Self::is_at(path));
        paths.map(|path| Self::at(&path)).collect()
    }
}
