//! A report as a pull request comment and commit statuses.

use std::path::Path;

use anyhow::{Result, ensure};

use super::announce;
use crate::console;
use crate::git::Repository;
use crate::publish::{self, BODY_LIMIT, Basis, Destination, NOT_MEASURED, Post, State, Status};
use crate::record::{Departure, LeftOut};
use crate::report::{self, Combined, Judged, Report};

const OTHER_COMMIT: &str = "`--sha` names a commit that it did not measure.";

/// Renders the comment afresh: a stored `report.md` is only as trustworthy as the job that wrote it.
pub fn post(judged: &Judged, destination: &Destination) -> Result<()> {
    let (mut post, shard, [commit, head], dirty) = match judged {
        Judged::One(it) => (of_one(it), &it.shard, [&it.commit, &it.head], it.dirty),
        Judged::Several(it) => (of_several(it), &it.shard, [&it.commit, &it.head], it.dirty),
    };
    ensure!(
        shard.is_none(),
        "this is one shard, whose verdict is not the run's; post what `check` makes of them all"
    );
    let is_narrowed = matches!(judged, Judged::Several(it) if it.left_out.iter().any(|it| it.reason == LeftOut::NotNamed));
    let other_commit =
        destination.sha.as_deref().filter(|sha| is_another_commit(commit, head, sha));
    let departures = judged.reports().iter().flat_map(|report| &report.departures);
    let why_partial = (departures.map(|it| report::departure(*it)))
        .chain(is_narrowed.then(|| report::departure(Departure::SomeCells)))
        .chain(dirty.then(|| report::departure(Departure::Uncommitted)))
        .chain(other_commit.map(|_| OTHER_COMMIT))
        .next();
    // What is not about the commit's own whole suites gets a comment of its own, and no status.
    if why_partial.is_some() {
        (post.key, post.statuses) = (post.key + "/partial", Vec::new());
    }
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

fn of_one(report: &Report) -> Post {
    Post {
        key: publish::key(&report.suite, &report.hardware),
        body: report::markdown(report, BODY_LIMIT),
        statuses: vec![status(report)],
        started: report.started,
        head: report.vouched_commit().map(str::to_owned),
    }
}

fn of_several(combined: &Combined) -> Post {
    let key = publish::key(&combined.subject(), &combined.hardware);
    let left_out = combined.left_out.iter().map(|it| {
        let state = match it.reason {
            LeftOut::Untouched | LeftOut::NotInTier => State::Success,
            LeftOut::Dropped | LeftOut::NotNamed => State::Undecided,
        };
        let description = format!("{NOT_MEASURED}: left out, {}", report::why_left_out(it.reason));
        let key = publish::key(&it.suite, &it.hardware);
        Status { key, state, description: description.replace('`', ""), basis: Basis::LeftOut }
    });
    let simulated = if combined.simulated { " (simulated)" } else { "" };
    let of_all = combined.all_suites.then(|| Status {
        key: key.clone(),
        basis: Basis::All,
        state: announce::state(combined.verdict),
        description: format!("{}{simulated}: {}", combined.verdict, combined.headline()),
    });
    Post {
        key,
        body: report::markdown_of_several(combined, BODY_LIMIT),
        statuses: combined.suites.iter().map(status).chain(left_out).chain(of_all).collect(),
        started: combined.started,
        head: combined.vouched_commit().map(str::to_owned),
    }
}

fn status(report: &Report) -> Status {
    let simulated = if report.simulated { " (simulated)" } else { "" };
    let headline = report::headline(report).replace('`', "");
    Status {
        key: publish::key(&report.suite, &report.hardware),
        basis: Basis::Measured,
        state: announce::state(report.verdict),
        description: format!("{}{simulated}: {headline}", report.verdict),
    }
}

/// Only where the repository here can show it. CI often measures a merge of the commit that is meant.
fn is_another_commit(commit: &Option<String>, head: &Option<String>, sha: &str) -> bool {
    let shown = || {
        let (git, measured) = (Repository::around(Path::new("."))?, commit.as_ref()?);
        let meant =
            [git.commit(measured).ok()?, git.commit(&format!("{measured}^2")).unwrap_or_default()];
        let given = git.commit(sha).ok()?;
        Some(!meant.contains(&given) && *head != Some(given))
    };
    shown().unwrap_or(false)
}
