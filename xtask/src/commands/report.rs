//! `report`: its flags, and what it prints or writes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::Exit;
use crate::judge::ReadyRun;
use crate::record::RunFolder;
use crate::report::{Format, Judged, Report};
use crate::runs::{self, StoredRun};
use crate::{console, output};

#[derive(Args)]
pub struct ReportFlags {
    /// A run folder
    path: PathBuf,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Print nothing, and write report.md, report.html and junit.xml into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "format")]
    out: Option<PathBuf>,
}

pub fn run(ReportFlags { path, format, out }: ReportFlags) -> Result<Exit> {
    match (&read(&path)?, &out) {
        (Judged::One(report), Some(out)) => {
            output::write_reports(out, report, &output::read_details(&path, report)?)?
        }
        (Judged::Several(combined), Some(out)) => output::write_several(out, combined, &path)?,
        (Judged::One(report), None) => {
            let details = || output::read_details(&path, report);
            console::show(&format.render(report, details, usize::MAX)?)
        }
        (Judged::Several(combined), None) => {
            let details = || output::details_of_featured(&path, combined);
            console::show(&format.render_several(combined, details, usize::MAX)?)
        }
    }
    out.iter().for_each(|out| console::tell(&format!("Saved in {}", out.display())));
    Ok(Exit::Done)
}

/// A gate that was killed, or had no room left, saved its cells but no verdict on them.
fn read(path: &Path) -> Result<Judged> {
    let judged = runs::read_verdict(path)?;
    let is_bare = |report: &Report| report.error.is_some() && report.cells.is_empty();
    if !judged.reports().iter().all(is_bare) || !RunFolder::is_at(path) {
        return Ok(judged);
    }
    let StoredRun { manifest, criteria, .. } = StoredRun::read(path)?;
    Ok(Judged::One(ReadyRun::new(&manifest, &criteria).report().into()))
}
