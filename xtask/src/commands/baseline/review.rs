//! `baseline list`, `show` and `diff`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::admitted::Admitted;
use crate::baseline::{Baseline, BaselineFolder, BaselineUpdate, Requirement};
use crate::config::{Role, Suite};
use crate::console;
use crate::judge::Reference;
use crate::metrics::{self, Metric};
use crate::project::{Project, hardware};
use crate::report::baselines;

pub fn list(project: &Project, suite: Option<&str>) -> Result<()> {
    let store = project.store();
    let mut found = Vec::new();
    for name in store.suites()?.iter().filter(|name| suite.is_none_or(|suite| suite == *name)) {
        for folder in store.folders(name)? {
            if project.hardware.as_ref().is_none_or(|hardware| *hardware == folder.hardware) {
                found.extend(folder.read_all()?);
            }
        }
    }
    console::show(&match found.is_empty() {
        true => format!("No baselines. Record one with `{} baseline record`.", project.program()),
        false => baselines::list(&found),
    });
    Ok(())
}

pub fn show(
    project: &Project,
    suite: Option<&str>,
    requirement: Option<&Requirement>,
) -> Result<()> {
    let folder = folder(project, suite)?;
    let baseline = select(&folder, requirement)?;
    console::show(&baselines::show(&baseline, &shown(project, &baseline)));
    Ok(())
}

/// `subjects` are results, whose update is previewed, or up to two versions.
pub fn diff(
    project: &Project,
    suite: Option<&str>,
    subjects: &[String],
    reference: Option<&str>,
    update: &BaselineUpdate,
) -> Result<()> {
    let paths: Vec<PathBuf> = subjects.iter().map(PathBuf::from).collect();
    let (old, new) = match paths.iter().any(|path| path.exists()) {
        true => preview(project, suite, &paths, update)?,
        false => between(project, &folder(project, suite)?, subjects, reference)?,
    };
    console::show(&baselines::diff(&old, &new, &shown(project, &new))?);
    Ok(())
}

/// The metrics that a cell is held to.
pub fn shown<'a>(
    project: &'a Project,
    baseline: &'a Baseline,
) -> impl Fn(&str) -> Vec<Metric> + use<'a> {
    let cells = project.known_suite(&baseline.suite).map(Suite::cells_by_id).unwrap_or_default();
    move |id| match cells.get(id) {
        Some(cell) => {
            let rules = cell.policy.rules.iter().filter(|rule| rule.role != Role::Informs);
            rules.map(|rule| rule.metric.clone()).collect()
        }
        None => usual_metrics(baseline, id),
    }
}

/// An image cell has none of the headline metrics.
fn usual_metrics(baseline: &Baseline, id: &str) -> Vec<Metric> {
    let headline = baselines::headline_metrics();
    let has = |metric: &Metric| {
        baseline.cells.get(id).is_none_or(|cell| cell.sample(&metric.name).is_some())
    };
    if headline.iter().any(has) {
        return headline;
    }
    let overall = ["median_e2el_ms", "request_throughput"].into_iter().filter_map(metrics::look_up);
    overall.map(|entry| entry.metric).collect()
}

fn preview(
    project: &Project,
    suite: Option<&str>,
    paths: &[PathBuf],
    update: &BaselineUpdate,
) -> Result<(Baseline, Baseline)> {
    let mut runs = Admitted::find(project, paths, suite)?;
    let folder = project.store().folder(&runs.newest.suite, &runs.newest.hardware)?;
    let version = update.version_for(&folder, &runs.newest)?;
    let existing = folder.find(&version)?;
    let new = runs.add_to(existing.as_ref(), &version, update)?;
    let old = existing
        .or(folder.select(None)?)
        .unwrap_or_else(|| Baseline::empty(&runs.newest, &version));
    Ok((old.clone(), new.map_or(old, |(new, _)| new)))
}

fn between(
    project: &Project,
    folder: &BaselineFolder,
    versions: &[String],
    reference: Option<&str>,
) -> Result<(Baseline, Baseline)> {
    let named = |text: &String| {
        let requirement =
            text.parse().with_context(|| format!("`{text}` is neither a path nor a version"))?;
        select(folder, Some(&requirement))
    };
    let at = |reference: &str| {
        let store = Reference::read(project, reference)?.store();
        select(&store.folder(&folder.suite, &folder.hardware)?, None)
    };
    let newest = select(folder, None)?;
    match (versions, reference) {
        ([old, new], None) => Ok((named(old)?, named(new)?)),
        ([old], None) => Ok((named(old)?, newest)),
        ([], Some(reference)) => Ok((at(reference)?, newest)),
        // What is not yet committed, or else the last step between versions.
        ([], None) => {
            match (at("HEAD").ok().filter(|old| *old != newest), folder.versions()?.as_slice()) {
                (Some(committed), _) => Ok((committed, newest)),
                (None, [.., previous, _]) => Ok((folder.read(previous)?, newest)),
                (None, _) => bail!(
                    "there is only {}; give results to see what they would change",
                    newest.version
                ),
            }
        }
        _ => bail!("give results, up to two versions, or --baseline-ref"),
    }
}

/// Reading needs no GPU, so a suite's only folder serves on any machine.
fn folder(project: &Project, suite: Option<&str>) -> Result<BaselineFolder> {
    let store = project.store();
    let suite = match (suite, store.suites()?.as_slice()) {
        (Some(suite), _) => suite.to_owned(),
        (None, [only]) => only.clone(),
        (None, _) => project.config().context("give --suite")?.suite(None)?.name.clone(),
    };
    match store.folders(&suite)?.as_slice() {
        [only] if project.hardware.is_none() => Ok(only.clone()),
        _ => store.folder(&suite, &hardware::key(project, &suite)?),
    }
}

fn select(folder: &BaselineFolder, requirement: Option<&Requirement>) -> Result<Baseline> {
    folder.select(requirement)?.with_context(|| {
        let matching =
            requirement.map_or(String::new(), |requirement| format!(" matching `{requirement}`"));
        format!(
            "`{}` has no baseline{matching} on `{}`; see `baseline list`, and --hardware",
            folder.suite, folder.hardware
        )
    })
}
