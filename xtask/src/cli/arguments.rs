//! The command line. Its names are public contract.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::baseline::BaselineCommand;
use super::bisect::BisectFlags;
use super::history::HistoryFlags;
use crate::baseline::Requirement;
use crate::config::{Selection, Tier};
use crate::gate::{BaselineChoice, Project, RunOptions, Share};
use crate::publish::Destination;
use crate::{server, sim};

const AFTER_HELP: &str = "\
Examples:
  perf-gate                                     The default suite, against its baseline
  perf-gate plan --suite qwen3-tts              What would run; starts nothing
  perf-gate baseline record --suite qwen3-tts   Measure a baseline on this hardware
  perf-gate --suite qwen3-tts --post            Gate, and comment on the pull request
  perf-gate --suite qwen3-tts --against main    Compare with main on this machine

Exit status:
  0 pass   1 regressed or failed   2 bad usage or input
  3 inconclusive or no baseline    4 could not measure   130, 143 interrupted";

/// Start a model server, run a benchmark matrix, and judge it against a baseline.
#[derive(Parser)]
#[command(name = "perf-gate", version, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub(super) command: Option<Command>,
    #[command(flatten)]
    pub(super) run: RunFlags,
    /// The config [default: the nearest perf-gate.toml upward]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    pub(super) config: Option<PathBuf>,
    /// The key that baselines are filed under [default: detected]
    #[arg(long, global = true, value_name = "KEY", help_heading = "Global options")]
    pub(super) hardware: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// The whole gate; also what runs without a command
    Run(RunFlags),
    /// Validate everything, and print the server command, stages and cells
    Plan(SuiteFlags),
    /// Measure one cell against a running server, with the flags of `vllm bench serve`
    Bench(Box<super::bench::BenchFlags>),
    /// Judge stored results
    Check(CheckFlags),
    /// Record, update and read baselines
    #[command(subcommand)]
    Baseline(BaselineCommand),
    /// Decide whether a release may go out, from stored runs of the release tier
    SignOff(super::sign_off::SignOffFlags),
    /// Print a stored run's report
    Report {
        /// A run folder
        path: PathBuf,
        #[arg(long, value_enum, default_value_t = Format::Text)]
        format: Format,
    },
    /// Post a stored run's report as a pull request comment and a commit status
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
    History(HistoryFlags),
    /// Find the commit that slowed a cell down
    Bisect(BisectFlags),
    /// Print one of upstream's perf test files as a perf-gate.toml
    Import {
        /// A JSON array of tests, from vLLM-Omni's tests/dfx/perf/tests/
        file: PathBuf,
        /// Its `baseline` figures are hand-set limits, so make them objectives rather than references
        #[arg(long)]
        limits: bool,
    },
    /// Serve a simulated model, for trying the gate without a GPU
    Sim(sim::Options),
    #[command(hide = true)]
    Watchdog(server::WatchdogOptions),
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Markdown,
}

#[derive(Args, Default, PartialEq)]
pub struct RunFlags {
    #[command(flatten)]
    pub measure: MeasureFlags,
    #[command(flatten)]
    pub baseline: BaselineFlags,
    /// Compare with this revision, built and measured on this machine
    #[arg(long, value_name = "REV", conflicts_with = "url")]
    pub against: Option<String>,
    /// After a confirmed regression, run the worst cell under the server's profiler
    #[arg(long, conflicts_with = "url")]
    pub profile: bool,
    /// Stop after this long, such as 45m; what is still open is inconclusive
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub budget: Option<Duration>,
    /// Measure one share of the cells, for `check` to merge [default: Buildkite's parallel job]
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Share>,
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
    /// Only this case or cell; may be repeated
    #[arg(long = "case", value_name = "NAME")]
    cases: Vec<String>,
}

#[derive(Args, Default, PartialEq)]
pub struct MeasureFlags {
    #[command(flatten)]
    suite: SuiteFlags,
    /// Use the server that runs here instead of starting one; its key comes from OPENAI_API_KEY
    #[arg(long, conflicts_with = "stage_config")]
    url: Option<String>,
    /// The run folder [default: a new one under target/perf-gate]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Args, Default, PartialEq)]
pub struct BaselineFlags {
    /// The baseline's version, as a semver requirement [default: the highest]
    #[arg(long, value_name = "REQ")]
    baseline: Option<Requirement>,
    /// Read baselines and tolerances from this revision, such as the base branch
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
    /// A run folder, or result files of `vllm bench serve` and folders of them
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
