//! `report`: its flags, and what it prints or writes.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::exit::Exit;
use crate::report::Format;
use crate::{console, gate};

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
    let report = gate::reassessed_report(&path)?;
    let details = || gate::read_details(&path, &report);
    if let Some(out) = out {
        gate::write_reports(&out, &report, &details()?)?;
        console::tell(&format!("Saved in {}", out.display()));
        return Ok(Exit::Done);
    }
    console::show(&format.render(&report, details, usize::MAX)?);
    Ok(Exit::Done)
}
