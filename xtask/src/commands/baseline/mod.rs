//! The `baseline` commands.

mod admitted;
mod record;
mod review;
mod update;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use semver::Version;

use super::flags::MeasureFlags;
use super::{Exit, examples};
use crate::baseline::{BaselineUpdate, Requirement, parse_version};
use crate::project::Project;
use admitted::Admitted;

#[derive(Subcommand)]
pub enum BaselineCommand {
    /// Measure several times, on a fresh server each time, and write the baseline
    #[command(after_help = examples::BASELINE_RECORD)]
    Record {
        #[command(flatten)]
        measure: MeasureFlags,
        /// How many times to start the server and measure
        #[arg(long, value_name = "N", default_value_t = crate::baseline::DEFAULT_RUNS, value_parser = clap::value_parser!(u32).range(1..))]
        runs: u32,
        #[command(flatten)]
        label: Label,
        /// Add to the version's runs instead of replacing them
        #[arg(long)]
        extend: bool,
    },
    /// Write or extend the baseline from stored results
    #[command(after_help = examples::BASELINE_UPDATE)]
    Update {
        /// Run folders, or result files of `vllm bench serve` and folders of them
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        change: Change,
    },
    /// List the baselines
    #[command(after_help = examples::BASELINE_LIST)]
    List {
        /// Only this suite
        #[arg(long, value_name = "NAME")]
        suite: Option<String>,
    },
    /// Print one baseline's values
    #[command(after_help = examples::BASELINE_SHOW)]
    Show {
        /// The suite [default: the only one with a baseline, else the config's default_suite]
        #[arg(long, value_name = "NAME")]
        suite: Option<String>,
        /// Its version, as a semver requirement [default: the highest]
        #[arg(long, visible_alias = "version", value_name = "REQ")]
        baseline: Option<Requirement>,
    },
    /// Compare two baselines, or preview an update, in percent and as a text diff
    #[command(after_help = examples::BASELINE_DIFF)]
    Diff {
        /// Results, to preview their update; or one or two versions [default: the latest change]
        #[arg(value_name = "PATH|VERSION")]
        subjects: Vec<String>,
        /// Compare with the baseline at this git revision
        #[arg(long, value_name = "REV")]
        baseline_ref: Option<String>,
        #[command(flatten)]
        change: Change,
    },
}

#[derive(Args)]
pub struct Label {
    /// The release that was measured [default: from the suite's version_command, else the highest]
    #[arg(long, value_parser = parse_version)]
    version: Option<Version>,
    /// Why the baseline changes, for its reviewers
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(Args)]
pub struct Change {
    /// The suite that the baseline is filed under
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    #[command(flatten)]
    label: Label,
    /// Replace the version's runs instead of adding to them
    #[arg(long)]
    replace: bool,
}

pub fn run(project: &Project, command: BaselineCommand) -> Result<Exit> {
    match command {
        BaselineCommand::Record { measure, runs, label, extend } => {
            return record::run(project, &measure, runs, &label.update(!extend));
        }
        BaselineCommand::Update { paths, change: Change { suite, label, replace } } => {
            let mut admitted = Admitted::find(project, &paths, suite.as_deref())?;
            update::write(project, &mut admitted, &label.update(replace))?;
        }
        BaselineCommand::List { suite } => review::list(project, suite.as_deref())?,
        BaselineCommand::Show { suite, baseline } => {
            review::show(project, suite.as_deref(), baseline.as_ref())?
        }
        BaselineCommand::Diff {
            subjects,
            baseline_ref,
            change: Change { suite, label, replace },
        } => {
            review::diff(
                project,
                suite.as_deref(),
                &subjects,
                baseline_ref.as_deref(),
                &label.update(replace),
            )?;
        }
    }
    Ok(Exit::Done)
}

impl Label {
    fn update(self, replace: bool) -> BaselineUpdate {
        BaselineUpdate { version: self.version, reason: self.reason, replace }
    }
}
