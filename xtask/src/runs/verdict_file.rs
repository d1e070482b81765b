//! A stored verdict.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::find::{Wanted, find};
use crate::files;
use crate::record::RunFolder;
use crate::report::Judged;

#[derive(Deserialize)]
struct Shape {
    suites: Option<IgnoredAny>,
}

/// From a run folder, or its `verdict.json` alone.
pub fn read_verdict(path: &Path) -> Result<Judged> {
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
    let text = files::text(&file, files::Kind::Results)?;
    if files::parse_json::<Shape>(&file, &text)?.suites.is_some() {
        return files::parse_json(&file, &text).map(Judged::Several);
    }
    let mut report = files::parse_json(&file, &text)?;
    super::older::complete_report(&mut report);
    Ok(Judged::One(report.into()))
}

pub fn verdict_file(path: &Path) -> PathBuf {
    if path.is_file() { path.to_owned() } else { path.join(RunFolder::VERDICT) }
}
