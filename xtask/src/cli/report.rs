//! `report`: its flags, and what it prints or writes.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::exit::Exit;
use crate::gate;
use crate::report::{self, console, html};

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

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Html,
    Junit,
}

pub fn run(ReportFlags { path, format, out }: ReportFlags) -> Result<Exit> {
    let report = gate::reassessed_report(&path)?;
    let details = || gate::read_details(&path, &report);
    if let Some(out) = out {
        gate::write_reports(&out, &report, &details()?)?;
        console::tell(&format!("Saved in {}", out.display()));
        return Ok(Exit::Done);
    }
    console::show(&match format {
        Format::Text => report::terminal(&report),
        Format::Markdown => report::markdown(&report, usize::MAX),
        Format::Html => html::run(&report, &details()?),
        Format::Junit => report::junit(&report)?,
    });
    Ok(Exit::Done)
}
