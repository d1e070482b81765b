//! The command line. Its names are public contract.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand};

use super::baseline::BaselineCommand;
use super::bisect::BisectFlags;
use super::examples;
use super::history::HistoryFlags;
use crate::baseline::Requirement;
use crate::config::{Selection, Tier};
use crate::gate::{BaselineChoice, Project, RunOptions, ShardChoice};
use crate::publish::Destination;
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
    Plan(SuiteFlags),
    /// Measure one cell against a running server, with the flags of `vllm bench serve`
    #[command(after_help = examples::BENCH)]
    Bench(Box<super::bench::BenchFlags>),
    /// Judge stored results against a baseline, merging shards; needs no GPU
    #[command(after_help = examples::CHECK)]
    Check(CheckFlags),
    /// Record, update and read baselines
    #[command(subcommand, after_help = examples::BASELINE)]
    Baseline(BaselineCommand),
    /// Decide whether a release may go out, from stored runs of the release tier
    #[command(after_help = examples::SIGN_OFF)]
    SignOff(super::sign_off::SignOffFlags),
    /// Print a stored run's report, or write its files again
    #[command(after_help = examples::REPORT)]
    Report(super::report::ReportFlags),
    /// Post a stored run's report as a pull request comment and a commit status; needs GITHUB_TOKEN
    #[command(after_help = examples::PUBLISH)]
    Publish {
        /// A run folder
        path: PathBuf,
        /// Refuse a run of any other suite
        #[arg(long, value_name = "NAME")]
        suite: Option<String>,
        #[command(flatten)]
        destination: Destination,
    },
    /// Show trends and changes over a folder of stored runs
    #[command(after_help = examples::HISTORY)]
    History(HistoryFlags),
    /// Find the commit that slowed a cell down
    #[command(after_help = examples::BISECT)]
    Bisect(BisectFlags),
    /// Print one of vLLM-Omni's perf test files as a perf-gate.toml
    #[command(after_help = examples::IMPORT)]
    Import {
        /// A JSON array of tests, from vLLM-Omni's tests/dfx/perf/tests/
        file: PathBuf,
        /// Its `baseline` figures are hand-set limits, so make them objectives rather than references
        #[arg(long)]
        limits: bool,
    },
    /// Serve a simulated model, for trying the gate without a GPU
    #[command(after_help = examples::SIM)]
    Sim(sim::Options),
    /// Write a starter config, stage configs and CI files; overwrites nothing
    #[command(after_help = examples::INIT)]
    Init(super::init::InitFlags),
    /// Print a shell's completion script
    #[command(after_help = examples::COMPLETIONS)]
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Watchdog(server::WatchdogOptions),
}

#[derive(Args, Default, PartialEq)]
pub struct RunFlags {
    #[command(flatten)]
    pub measure: MeasureFlags,
    #[command(flatten)]
    pub baseline: BaselineFlags,
    /// Also compare with this git revision, built and measured on this machine
    #[arg(long, value_name = "REV", conflicts_with = "url")]
    pub against: Option<String>,
    /// After a confirmed regression, run the worst cell under the server's profiler
    #[arg(long, conflicts_with = "url")]
    pub profile: bool,
    /// Stop after this long, such as 45m; cells still undecided are inconclusive
    #[arg(long, value_name = "TIME", value_parser = crate::config::parse_duration)]
    pub budget: Option<Duration>,
    /// Measure one share of the cells, for `check` to merge [default: Buildkite's parallel job]
    #[arg(long, value_name = "I/N")]
    pub shard: Option<ShardChoice>,
    #[command(flatten)]
    pub post: PostFlags,
}

#[derive(Args, Default, PartialEq)]
pub struct SuiteFlags {
    /// The suite [default: the config's default_suite]
    #[arg(long, value_name = "NAME")]
    pub suite: Option<String>,
    /// Use this stage config in place of the suite's
    #[arg(long, value_name = "FILE")]
    stage_config: Option<PathBuf>,
    /// Only the cases of this tier: pr, nightly or release
    #[arg(long)]
    tier: Option<Tier>,
    /// Only this case or cell, such as stream or stream/c4; may be repeated
    #[arg(long = "case", value_name = "NAME")]
    cases: Vec<String>,
}

#[derive(Args, Default, PartialEq)]
pub struct MeasureFlags {
    #[command(flatten)]
    suite: SuiteFlags,
    /// Use the server at this URL instead of starting one; OPENAI_API_KEY holds its key, if any
    #[arg(long, conflicts_with = "stage_config")]
    url: Option<String>,
    /// The run folder; an earlier run there is removed [default: a new one under target/perf-gate]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Args, Default, PartialEq)]
pub struct BaselineFlags {
    /// The baseline's version, as a semver requirement such as 0.30 [default: the highest]
    #[arg(long, value_name = "REQ")]
    baseline: Option<Requirement>,
    /// Read baselines and tolerances from this git revision, such as the base branch
    #[arg(long, value_name = "REV")]
    baseline_ref: Option<String>,
}

#[derive(Args, Default, PartialEq)]
pub struct PostFlags {
    /// Comment on the pull request and set a commit status; needs GITHUB_TOKEN
    #[arg(long)]
    post: bool,
    #[command(flatten)]
    destination: Destination,
}

#[derive(Args)]
pub struct CheckFlags {
    /// Run folders, or result files of `vllm bench serve` and folders of them
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The suite that the results belong to [default for result files: upstream]
    #[arg(long, value_name = "NAME")]
    pub suite: Option<String>,
    #[command(flatten)]
    pub baseline: BaselineFlags,
    /// Where the verdict and reports go [default: a new folder under target/perf-gate]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub post: PostFlags,
}

impl Arguments {
    /// Whether a CI job is to hear how it ends. The gate's own helper processes must stay silent.
    pub(super) fn speaks_to_ci(&self) -> bool {
        use Command::{Check, Publish, Run, SignOff};
        matches!(self.command, None | Some(Run(_) | Check(_) | Publish { .. } | SignOff(_)))
    }

    /// Flags in front of a command would belong to `run`, and be silently ignored.
    pub(super) fn command_of(command: Option<Command>, run: RunFlags) -> Result<Command> {
        let Some(command) = command else { return Ok(Command::Run(run)) };
        ensure!(run == RunFlags::default(), "put the command first, and its flags after it");
        Ok(command)
    }
}

impl SuiteFlags {
    pub fn selection(&self, project: &Project) -> Result<Selection> {
        // Typed relative to the working directory; kept relative to the config where possible.
        let stage_config = self.stage_config.as_deref().map(std::path::absolute).transpose()?;
        let inside = |path: PathBuf| path.strip_prefix(project.root()).unwrap_or(&path).to_owned();
        Ok(Selection {
            stage_config: stage_config.map(inside),
            tier: self.tier,
            cases: self.cases.clone(),
        })
    }
}

impl MeasureFlags {
    pub fn options(&self, project: &Project) -> Result<RunOptions> {
        Ok(RunOptions {
            suite: self.suite.suite.clone(),
            selection: self.suite.selection(project)?,
            url: self.url.clone(),
            out: self.out.clone(),
            ..RunOptions::default()
        })
    }
}

impl BaselineFlags {
    pub fn choice(&self) -> BaselineChoice {
        BaselineChoice { requirement: self.baseline.clone(), reference: self.baseline_ref.clone() }
    }
}

impl PostFlags {
    pub fn destination(&self) -> Option<&Destination> {
        self.post.then_some(&self.destination)
    }
}
