//! `history`: its flags, and what it prints.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::Exit;
use crate::console;
use crate::files::{self, Stamped};
use crate::history::HistoryOptions;
use crate::project::Project;
use crate::report::{history, html, spreadsheet};

#[derive(Args)]
pub struct HistoryFlags {
    /// Folders that hold run folders or result files of `vllm bench serve`, at any depth
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only this suite; for result files, the name to give them
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// Only this case or cell; may be repeated
    #[arg(long = "case", value_name = "NAME")]
    cases: Vec<String>,
    /// Only this metric; may be repeated [default: the gated ones, and amounts of output]
    #[arg(long = "metric", value_name = "NAME")]
    metrics: Vec<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Also write history.json, history.html and history.csv into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Csv,
    Json,
}

pub fn run(project: &Project, flags: HistoryFlags) -> Result<Exit> {
    let HistoryFlags { paths, suite, cases, metrics, format, json, out } = flags;
    let found = crate::history::history(project, &HistoryOptions { paths, suite, cases, metrics })?;
    if let Some(out) = &out {
        files::write_json(&out.join("history.json"), &found)?;
        files::write(&out.join("history.html"), html::history(&found))?;
        files::write(&out.join("history.csv"), spreadsheet::history(&found)? + "\n")?;
        console::tell(&format!("Saved in {}\n", out.display()));
    }
    console::show(&match if json { Format::Json } else { format } {
        Format::Text => history::terminal(&found),
        Format::Csv => spreadsheet::history(&found)?,
        Format::Json => serde_json::to_string_pretty(&Stamped::new(&found))?,
    });
    Ok(Exit::Done)
}
