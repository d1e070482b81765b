//! `import`: one of vLLM-Omni's perf test files, printed as a config.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Exit;
use crate::{console, upstream};

#[derive(Args)]
pub struct ImportFlags {
    /// A JSON array of tests, from vLLM-Omni's tests/dfx/perf/tests/
    file: PathBuf,
    /// Its `baseline` figures are hand-set limits, so make them objectives rather than references
    #[arg(long)]
    limits: bool,
}

pub fn run(ImportFlags { file, limits }: ImportFlags) -> Result<Exit> {
    let conversion = upstream::matrix::convert(&file, limits)?;
    console::show(&conversion.config);
    conversion.warnings.iter().for_each(|warning| console::warn(warning));
    Ok(Exit::Done)
}
