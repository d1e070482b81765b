//! A stored verdict.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::find::{Wanted, find};
use crate::files;
use crate::record::RunFolder;
use crate::report::Report;

/// From a run folder, or its `verdict.json` alone.
pub fn read_report(path: &Path) -> Result<Report> {
    let file = verdict_file(path);
    let (shown, wanted) = (path.display(), "give the folder that a run or `check` wrote");
    if !file.is_file() {
        let found =
            find(&[path.to_owned()], Wanted::RunFolders).ok().and_then(|mut it| it.folders.pop());
        let below = found.map(|run| run.path).filter(|run| run != path);
        let example = below.map_or(String::new(), |run| format!(", such as {}", run.display()));
        bail!("{shown} has no {}; {wanted}{example}", RunFolder::VERDICT);
    }
    let is_rendered =
        file.extension().is_some_and(|end| end == "html" || end == "md" || end == "xml");
    ensure!(!is_rendered, "{shown} is a rendered report; {wanted}");
    let mut report = files::read_json(&file)?;
    super::older::complete_report(&mut report);
    Ok(report)
}

pub fn verdict_file(path: &Path) -> PathBuf {
    if path.is_file() { path.to_owned() } else { path.join(RunFolder::VERDICT) }
}
