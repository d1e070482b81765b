//! A report as a pull request comment and a commit status.

use std::path::Path;

use anyhow::{Result, ensure};

use super::announce;
use crate::console;
use crate::git::Repository;
use crate::publish::{self, BODY_LIMIT, Destination, Post};
use crate::report::{self, Report};

/// Renders the comment afresh: a stored `report.md` is only as trustworthy as the job that wrote it.
pub fn post(report: &Report, destination: &Destination) -> Result<()> {
    ensure!(
        report.shard.is_none(),
        "this is one shard, whose verdict is not the run's; post what `check` makes of them all"
    );
    let other_commit = destination.sha.as_deref().filter(|sha| is_another_commit(report, sha));
    let mut why_partial = report
        .departures
        .iter()
        .map(|it| report::departure(*it))
        .chain(other_commit.map(|_| "`--sha` names a commit that it did not measure."));
    let why_partial = why_partial.next();
    let simulated = if report.simulated { " (simulated)" } else { "" };
    let dirty = if report.dirty { " (with uncommitted changes)" } else { "" };
    let headline = report::headline(report).replace('`', "");
    let post = Post {
        suite: report.suite.clone(),
        hardware: report.hardware.clone(),
        is_partial: why_partial.is_some(),
        body: report::markdown(report, BODY_LIMIT),
        state: announce::state(report.verdict),
        description: format!("{}{simulated}{dirty}: {headline}", report.verdict),
        started: report.started,
        head: report.vouched_commit().map(str::to_owned),
    };
    let posted = publish::post(&post, destination)?;
    why_partial.iter().for_each(|why| {
        console::warn(&format!(
            "no commit status was set, since this is not the commit's own whole suite. {why}"
        ))
    });
    posted.warnings.iter().for_each(|warning| console::warn(warning));
    console::tell(&posted.summary);
    Ok(())
}

/// Only where the repository here can show it. CI often measures a merge of the commit that is meant.
fn is_another_commit(report: &Report, sha: &str) -> bool {
    let shown = || {
        let (git, measured) = (Repository::around(Path::new("."))?, report.commit.as_ref()?);
        let meant =
            [git.commit(measured).ok()?, git.commit(&format!("{measured}^2")).unwrap_or_default()];
        let given = git.commit(sha).ok()?;
        Some(!meant.contains(&given) && report.head != Some(given))
    };
    shown().unwrap_or(false)
}
