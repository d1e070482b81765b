//! The command line. Its names are public contract.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};

use crate::commands::baseline::BaselineCommand;
use crate::commands::bench::BenchFlags;
use crate::commands::bisect::BisectFlags;
use crate::commands::calibrate::CalibrateFlags;
use crate::commands::check::CheckFlags;
use crate::commands::compare::CompareFlags;
use crate::commands::examples;
use crate::commands::history::HistoryFlags;
use crate::commands::import::ImportFlags;
use crate::commands::init::InitFlags;
use crate::commands::plan::PlanFlags;
use crate::commands::publish::PublishFlags;
use crate::commands::report::ReportFlags;
use crate::commands::run::RunFlags;
use crate::commands::sign_off::SignOffFlags;
use crate::{server, sim};

/// Start a model server, run a benchmark matrix, and judge it against a baseline.
#[derive(Parser)]
#[command(name = "perf-gate", version, after_help = examples::TOP)]
pub struct Arguments {
    #[command(subcommand)]
    pub(super) command: Option<Command>,
    #[command(flatten)]
    pub(super) run: RunFlags,
    /// The config file [default: the nearest perf-gate.toml, here or above]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    pub(super) config: Option<PathBuf>,
    /// The hardware name that baselines are filed under, such as h100 [default: detected]
    #[arg(long, global = true, value_name = "KEY", help_heading = "Global options")]
    pub(super) hardware: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start the server, measure and judge; the default command
    #[command(after_help = examples::RUN)]
    Run(RunFlags),
    /// Validate a suite, and print its server command, stages and cells; starts nothing
    #[command(after_help = examples::PLAN)]
    Plan(PlanFlags),
    /// Measure one cell against a running server, with the flags of `vllm bench serve`
    #[command(after_help = examples::BENCH)]
    Bench(Box<BenchFlags>),
    /// Judge stored results against a baseline, merging shards; needs no GPU
    #[command(after_help = examples::CHECK)]
    Check(CheckFlags),
    /// Record, update and read baselines
    #[command(subcommand, after_help = examples::BASELINE)]
    Baseline(BaselineCommand),
    /// Decide whether a release may go out, from stored runs of the release tier
    #[command(after_help = examples::SIGN_OFF)]
    SignOff(SignOffFlags),
    /// Print a stored run's report, or write its files again
    #[command(after_help = examples::REPORT)]
    Report(ReportFlags),
    /// Post a stored run's report as a pull request comment and a commit status; needs GITHUB_TOKEN
    #[command(after_help = examples::PUBLISH)]
    Publish(PublishFlags),
    /// Rank stored runs side by side, with intervals and the settings that differ; needs no GPU
    #[command(after_help = examples::COMPARE)]
    Compare(CompareFlags),
    /// Show trends and changes over a folder of stored runs
    #[command(after_help = examples::HISTORY)]
    History(HistoryFlags),
    /// Find the commit that slowed a cell down
    #[command(after_help = examples::BISECT)]
    Bisect(BisectFlags),
    /// Measure a build against itself: the noise, and what it costs to catch a slowdown of each size
    #[command(after_help = examples::CALIBRATE)]
    Calibrate(CalibrateFlags),
    /// Print one of vLLM-Omni's perf test files as a perf-gate.toml
    #[command(after_help = examples::IMPORT)]
    Import(ImportFlags),
    /// Serve a simulated model, for trying the gate without a GPU
    #[command(after_help = examples::SIM)]
    Sim(sim::Options),
    /// Write a starter config, stage configs and CI files; overwrites nothing
    #[command(after_help = examples::INIT)]
    Init(InitFlags),
    /// Print a shell's completion script
    #[command(after_help = examples::COMPLETIONS)]
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Watchdog(server::WatchdogOptions),
}

impl Arguments {
    /// Whether a CI job is to hear how it ends. The gate's own helper processes must stay silent.
    pub(super) fn speaks_to_ci(&self) -> bool {
        use Command::{Check, Publish, Run, SignOff};
        matches!(self.command, None | Some(Run(_) | Check(_) | Publish(_) | SignOff(_)))
    }

    /// Flags in front of a command would belong to `run`, and be silently ignored.
    pub(super) fn command_of(command: Option<Command>, run: RunFlags) -> Result<Command> {
        let Some(command) = command else { return Ok(Command::Run(run)) };
        ensure!(run == RunFlags::default(), "put the command first, and its flags after it");
        Ok(command)
    }
}
