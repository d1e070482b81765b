//! `bisect`: its flags, and its exit status.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::Exit;
use crate::bisect::BisectOptions;
use crate::config::Selection;
use crate::console;
use crate::project::Project;
use crate::report::bisect::{self, Ending};
use crate::session::RunOptions;
use crate::verdict::Verdict;

#[derive(Args)]
pub struct BisectFlags {
    /// A commit from before the slowdown
    #[arg(long, value_name = "REV")]
    good: String,
    /// A commit that is slow
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    bad: String,
    /// The suite [default: the config's default_suite]
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// Only this case or cell; may be repeated. The most regressed cell is searched
    #[arg(long = "case", value_name = "NAME")]
    cases: Vec<String>,
    /// The metric to search on [default: the most regressed of the gated ones]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Stop after this long, such as 3h, and print the commits that are left
    #[arg(long, value_name = "TIME", value_parser = crate::config::parse_duration)]
    budget: Option<Duration>,
    /// Where bisect.json and the logs go [default: a new folder under target/perf-gate]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(project: &Project, flags: BisectFlags) -> Result<Exit> {
    let BisectFlags { good, bad, suite, cases, metric, budget, out } = flags;
    let selection = Selection { cases, ..Selection::default() };
    let run = RunOptions { suite, selection, budget, out, ..RunOptions::default() };
    let record = crate::bisect::bisect(project, &BisectOptions { run, good, bad, metric })?;
    console::show(&bisect::terminal(&record));
    Ok(match record.result {
        Ending::Found => Exit::Done,
        Ending::Running | Ending::Error => Exit::CouldNot,
        Ending::Range | Ending::NoDifference | Ending::Unconfirmed | Ending::OutOfBudget => {
            Exit::Judged(Verdict::Inconclusive)
        }
    })
}
