//! `compare`: its flags, and what it prints.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::Exit;
use crate::compare::{CompareOptions, compare};
use crate::console;
use crate::files::Stamped;
use crate::report::{self, html, spreadsheet};

#[derive(Args)]
pub struct CompareFlags {
    /// Each a run folder, a folder of shards, or results of `vllm bench serve`; the first is the reference
    #[arg(required = true, num_args = 2.., value_name = "RUN")]
    paths: Vec<PathBuf>,
    /// The suite to take where a path holds several
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// Only this case or cell; may be repeated
    #[arg(long = "case", value_name = "NAME")]
    cases: Vec<String>,
    /// Show and rank by this metric; may be repeated [default: the gated ones]
    #[arg(long = "metric", value_name = "NAME")]
    metrics: Vec<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Html,
    Csv,
    Json,
}

pub fn run(hardware: Option<String>, flags: CompareFlags) -> Result<Exit> {
    let CompareFlags { paths, suite, cases, metrics, format } = flags;
    let comparison = compare(&CompareOptions { paths, suite, hardware, cases, metrics })?;
    console::show(&match format {
        Format::Text => report::compare::terminal(&comparison),
        Format::Markdown => report::compare::markdown(&comparison),
        Format::Html => html::comparison(&comparison),
        Format::Csv => spreadsheet::comparison(&comparison)?,
        Format::Json => serde_json::to_string_pretty(&Stamped::new(&comparison))?,
    });
    Ok(Exit::Done)
}
