//! `report`: its flags, and what it prints or writes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::Exit;
use crate::judge::ReadyRun;
use crate::record::RunFolder;
use crate::report::{Combined, Format, Judged, Report};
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

fn read(path: &Path) -> Result<Judged> {
    Ok(match runs::read_verdict(path)? {
        Judged::One(report) => Judged::One(with_cells(*report, path)?.into()),
        Judged::Several(combined) if RunFolder::has_suites(path) => {
            Judged::Several(suites_with_cells(*combined, &RunFolder::at(path))?.into())
        }
        several => several,
    })
}

/// A gate that was killed, or had no room left, saved its cells but no verdict on them.
fn with_cells(report: Report, path: &Path) -> Result<Report> {
    if !is_bare(&report) || !RunFolder::is_at(path) {
        return Ok(report);
    }
    let StoredRun { manifest, criteria, .. } = StoredRun::read(path)?;
    Ok(ReadyRun::new(&manifest, &criteria).report())
}

fn suites_with_cells(combined: Combined, folder: &RunFolder) -> Result<Combined> {
    if !combined.suites.iter().any(is_bare) {
        return Ok(combined);
    }
    let roster = folder.roster()?;
    // An error in the roster is one that the suite's own folder cannot tell.
    let complete = |report: Report| match roster.suites.iter().find(|it| it.name == report.suite) {
        Some(suite) if suite.error.is_none() => with_cells(report, &folder.of_suite(&suite.name)),
        _ => Ok(report),
    };
    let reports = combined.suites.into_iter().map(complete).collect::<Result<_>>()?;
    Ok(Combined::new(&roster, reports, combined.notes))
}

fn is_bare(report: &Report) -> bool {
    report.error.is_some() && report.cells.is_empty()
}
