//! The `sign-off` command.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use semver::Version;

use super::Exit;
use crate::baseline::{Requirement, parse_version};
use crate::console;
use crate::output::announce;
use crate::project::Project;
use crate::release::{self, SignOffOptions};
use crate::report::sign_off;

#[derive(Args)]
pub struct SignOffFlags {
    /// The release tier's run folders, or folders that hold them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The release, such as 0.32.0 or v0.32.0rc1
    #[arg(long, value_parser = parse_version)]
    version: Version,
    /// The baseline to pass against, as a semver requirement [default: the previous release's]
    #[arg(long, value_name = "REQ")]
    baseline: Option<Requirement>,
    /// If approved, write the results as this release's baselines
    #[arg(long)]
    promote: bool,
    /// Where the record goes [default: a new folder under target/perf-gate]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(project: &Project, flags: SignOffFlags) -> Result<Exit> {
    let SignOffFlags { paths, version, baseline, promote, out } = flags;
    let (record, out) =
        release::sign_off(project, &SignOffOptions { paths, version, baseline, promote, out })?;
    console::tell(&format!("Saved in {}\n", out.display()));
    console::show(&sign_off::terminal(&record));
    announce::decision(&record, &out);
    Ok(Exit::Judged(record.verdict))
}
