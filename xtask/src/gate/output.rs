//! A finished report on its way out: to the run folder, the terminal, the CI job and the pull request.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::criteria::Criteria;
use super::{announce, assess, details};
use crate::publish::{self, BODY_LIMIT, Destination, Post, job};
use crate::record::{Manifest, RunFolder};
use crate::report::html::Details;
use crate::report::{self, Format, Report};
use crate::{console, files};

const VERDICT: &str = "verdict.json";

/// The verdict comes last, so that a folder never passes unless all of it was written.
pub fn save(
    folder: &RunFolder,
    manifest: &Manifest,
    criteria: &Criteria,
    report: &Report,
) -> Result<()> {
    criteria.save(folder)?;
    write_reports(folder.path(), report, &details::gather(folder, manifest, criteria, report))?;
    files::write_json(&folder.path().join(VERDICT), report)
}

pub fn write_reports(out: &Path, report: &Report, details: &Details) -> Result<()> {
    Format::FILES.iter().try_for_each(|(format, name)| {
        files::write(&out.join(name), format.render(report, || Ok(details), BODY_LIMIT)?)
    })
}

pub fn show(report: &Report, folder: &Path) {
    job::begin_result();
    console::tell(&format!("Saved in {}", folder.display()));
    console::tell(&format!("Charts in {}\n", folder.join(Format::PAGE).display()));
    console::show(&report::terminal(report));
    announce::verdict(report, folder);
}

pub fn show_unsaved(report: &Report) {
    job::begin_result();
    console::show(&report::terminal(report));
}

/// A gate that was killed, or had no room left, saved its cells in the manifest alone.
pub fn reassessed_report(path: &Path) -> Result<Report> {
    let stored = read_report(path)?;
    if stored.error.is_none() || !stored.cells.is_empty() || !RunFolder::is_at(path) {
        return Ok(stored);
    }
    let folder = RunFolder::open(path)?;
    Ok(assess::report(&folder.manifest()?, &Criteria::read(&folder)?))
}

/// From a run folder, or its `verdict.json` alone.
pub fn read_report(path: &Path) -> Result<Report> {
    let file = verdict_file(path);
    let (shown, wanted) = (path.display(), "give the folder that a run or `check` wrote");
    if !file.is_file() {
        let last = RunFolder::find(path).pop().filter(|run| run != path);
        let example = last.map_or(String::new(), |run| format!(", such as {}", run.display()));
        bail!("{shown} has no {VERDICT}; {wanted}{example}");
    }
    let is_rendered =
        file.extension().is_some_and(|end| end == "html" || end == "md" || end == "xml");
    ensure!(!is_rendered, "{shown} is a rendered report; {wanted}");
    files::read_json(&file)
}

pub fn verdict_file(path: &Path) -> PathBuf {
    if path.is_file() { path.to_owned() } else { path.join(VERDICT) }
}

/// The commit that a report vouches for.
pub fn head(report: &Report) -> Option<String> {
    report.head.clone().or(report.commit.clone())
}

/// Empty for a `verdict.json` alone.
pub fn read_details(path: &Path, report: &Report) -> Result<Details> {
    if !RunFolder::is_at(path) {
        return Ok(Details::default());
    }
    let folder = RunFolder::open(path)?;
    Ok(details::gather(&folder, &folder.manifest()?, &Criteria::read(&folder)?, report))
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
        state: announce::state(report.verdict),
        description: format!(
            "{}{simulated}{dirty}: {}",
            report.verdict,
            report::headline(report).replace('`', "")
        ),
        started: report.started,
        head: head(report),
    };
    let posted = publish::post(&post, destination)?;
    posted.warnings.iter().for_each(|warning| console::warn(warning));
    console::tell(&posted.summary);
    Ok(())
}
