//! `report`: its flags, and what it prints or writes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::Exit;
use crate::judge::ReadyRun;
use crate::record::RunFolder;
use crate::report::{Format, Report};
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
    let report = read(&path)?;
    let details = || output::read_details(&path, &report);
    if let Some(out) = out {
        output::write_reports(&out, &report, &details()?)?;
        console::tell(&format!("Saved in {}", out.display()));
        return Ok(Exit::Done);
    }
    console::show(&format.render(&report, details, usize::MAX)?);
    Ok(Exit::Done)
}

/// A gate that was killed, or had no room left, saved its cells but no verdict on them.
fn read(path: &Path) -> Result<Report> {
    let report = runs::read_report(path)?;
    if report.error.is_none() || !report.cells.is_empty() || !RunFolder::is_at(path) {
        return Ok(report);
    }
    let StoredRun { manifest, criteria, .. } = StoredRun::read(path)?;
    Ok(ReadyRun::new(&manifest, &criteria).report())
}
