//! The groups of flags that several commands share.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Exit;
use crate::baseline::Requirement;
use crate::config::{Selection, Tier};
use crate::judge::BaselineChoice;
use crate::project::Project;
use crate::publish::{Destination, State, job};
use crate::report::Judged;
use crate::runs::SuiteChoice;
use crate::session::RunOptions;
use crate::{console, interrupt, output};

#[derive(Args, Default, PartialEq)]
pub struct SuiteFlags {
    /// The suite; may be repeated, for one verdict on them all
    #[arg(long = "suite", value_name = "NAME")]
    suites: Vec<String>,
    /// Every suite of the config
    #[arg(long, conflicts_with = "suites")]
    all_suites: bool,
}

#[derive(Args, Default, PartialEq)]
pub struct CellFlags {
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
    pub suites: SuiteFlags,
    #[command(flatten)]
    cells: CellFlags,
    /// Use the server at this URL instead of starting one; OPENAI_API_KEY holds its key, if any
    #[arg(long, conflicts_with = "stage_config")]
    url: Option<String>,
    /// The run folder; an earlier run there is replaced [default: a new one under target/perf-gate]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Go on with the unfinished run in --out, if there is one, and keep what it measured
    #[arg(long, requires = "out")]
    resume: bool,
}

/// What decides which suites and cells a job takes, and how often it measures them.
#[derive(Args, Default, PartialEq)]
pub struct ScopeFlags {
    /// Also compare with this git revision, built and measured on this machine
    #[arg(long, value_name = "REV")]
    pub against: Option<String>,
    /// Leave out the suites with no file among their `paths` changed since this git revision
    #[arg(long, value_name = "REV")]
    pub changed_since: Option<String>,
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

impl SuiteFlags {
    pub fn choice(&self) -> SuiteChoice {
        if self.all_suites { SuiteChoice::All } else { SuiteChoice::Named(self.suites.clone()) }
    }
}

impl CellFlags {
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
            suite: self.suites.suites.first().cloned(),
            selection: self.cells.selection(project)?,
            resume: self.resume,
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
    /// A comment that could not be posted never hides the verdict.
    pub fn conclude(&self, judged: &Judged) -> Exit {
        // A cancelled job has seconds left, and must not replace a real result with its own.
        if self.post
            && interrupt::signal().is_none()
            && let Err(error) = output::post(judged, &self.destination)
        {
            console::warn(&format!("not posted: {error:#}"));
            job::flag(State::Undecided, &format!("Not posted: {error:#}"));
        }
        Exit::Judged(judged.verdict())
    }
}
