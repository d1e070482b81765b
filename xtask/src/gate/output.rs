//! A finished report on its way out: to the run folder, the terminal and the pull request.

use std::path::Path;

use anyhow::{Result, ensure};

use super::criteria::Criteria;
use crate::publish::{self, BODY_LIMIT, Destination, Post, State};
use crate::record::{RunFolder, file};
use crate::report::{self, Report, console};
use crate::verdict::Verdict;

const VERDICT: &str = "verdict.json";

pub fn save(folder: &RunFolder, criteria: &Criteria, report: &Report) -> Result<()> {
    criteria.save(folder)?;
    file::write(&folder.path().join("report.md"), report::markdown(report, BODY_LIMIT))?;
    file::write_json(&folder.path().join(VERDICT), report)
}

pub fn show(report: &Report, folder: &Path) {
    console::tell(&format!("Saved in {}\n", folder.display()));
    console::show(&report::terminal(report));
}

/// From a run folder, or its `verdict.json` alone.
pub fn read_report(path: &Path) -> Result<Report> {
    let file = if path.is_file() { path.to_owned() } else { path.join(VERDICT) };
    ensure!(
        file.is_file(),
        "{} has no {VERDICT}; give the folder that a run or `check` wrote",
        path.display()
    );
    file::read_json(&file)
}

/// Renders the comment afresh: a stored `report.md` is only as trustworthy as the job that wrote it.
pub fn post(report: &Report, destination: &Destination) -> Result<()> {
    ensure!(
        report.shard.is_none(),
        "this is one shard, whose verdict is not the run's; post what `check` makes of them all"
    );
    let simulated = if report.simulated { " (simulated)" } else { "" };
    let dirty = if report.dirty { " (with uncommitted changes)" } else { "" };
    let post = Post {
        suite: report.suite.clone(),
        hardware: report.hardware.clone(),
        body: report::markdown(report, BODY_LIMIT),
        state: match report.verdict {
            Verdict::Pass => State::Success,
            Verdict::NoBaseline | Verdict::Inconclusive => State::Undecided,
            Verdict::Regressed | Verdict::Failed => State::Failure,
            Verdict::Error => State::Error,
        },
        description: format!(
            "{}{simulated}{dirty}: {}",
            report.verdict,
            report::headline(report).replace('`', "")
        ),
        started: report.started,
        head: report.head.clone().or(report.commit.clone()),
    };
    let posted = publish::post(&post, destination)?;
    posted.warnings.iter().for_each(|warning| console::warn(warning));
    console::tell(&posted.summary);
    Ok(())
}
