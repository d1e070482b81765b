//! Putting stored runs into a baseline.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use semver::Version;

use super::admission::admissible;
use super::criteria::Criteria;
use super::stored::Stored;
use super::{Project, assess, review};
use crate::baseline::{Addition, Baseline, BaselineFolder, version_of_release};
use crate::config::Role;
use crate::metrics::Statistic;
use crate::record::Manifest;
use crate::report::{self, figures};
use crate::verdict::Verdict;
use crate::{console, stats};

/// How runs are to enter a baseline.
#[derive(Debug, Clone, Default)]
pub struct BaselineUpdate {
    pub version: Option<Version>,
    pub reason: Option<String>,
    /// Whether they take the place of the runs that their cells already have.
    pub replace: bool,
}

/// `baseline update`.
pub fn update(
    project: &Project,
    paths: &[PathBuf],
    suite: Option<&str>,
    acceptance: &BaselineUpdate,
) -> Result<()> {
    let runs = admissible(project, paths, suite)?;
    let (folder, version) = acceptance.destination(project, &runs)?;
    let joins_others = !acceptance.replace && folder.versions()?.contains(&version);
    for run in runs.iter().filter(|run| joins_others && regressed_from(&version, run)) {
        console::warn(&format!(
            "{} is a regression from this baseline, so beside its runs it only passes for noise; \
             to accept the slowdown, use --replace or `baseline record`",
            run.path.display()
        ));
    }
    acceptance.write(project, runs)
}

fn regressed_from(version: &Version, run: &Stored) -> bool {
    run.criteria.baseline.as_ref().is_some_and(|baseline| baseline.version == *version)
        && assess::report(&run.manifest, &run.criteria).verdict == Verdict::Regressed
}

impl BaselineUpdate {
    /// The version given, else the release measured, else the newest on the folder.
    pub fn version_for(&self, folder: &BaselineFolder, manifest: &Manifest) -> Result<Version> {
        match (&self.version, &manifest.setup.release) {
            (Some(version), _) => Ok(version.clone()),
            (None, Some(release)) => {
                version_of_release(release).context("name the baseline with --version")
            }
            (None, None) => Ok(folder.versions()?.pop().unwrap_or(Version::new(0, 1, 0))),
        }
    }

    /// Runs under two stage configs would pass their difference off as noise.
    pub fn check_fits(&self, existing: Option<&Baseline>, manifest: &Manifest) -> Result<()> {
        let Some(existing) = existing else { return Ok(()) };
        let is_replaced =
            |id: &String| self.replace && manifest.cells.iter().any(|cell| cell.id == *id);
        ensure!(
            existing.cells.keys().all(is_replaced)
                || existing.setup.stage_config == manifest.setup.stage_config,
            "baseline {} has runs under another stage config; give a new --version, or replace all its cells",
            existing.version
        );
        Ok(())
    }

    /// `runs` are of one suite and hardware, oldest first.
    pub fn write(&self, project: &Project, runs: Vec<Stored>) -> Result<()> {
        let (folder, version) = self.destination(project, &runs)?;
        let before =
            folder.find(&version)?.map_or_else(|| folder.select(None), |found| Ok(Some(found)))?;
        let after = folder.change(&version, |existing| self.apply(existing, &version, &runs))?;
        let shown = review::shown(project, &after);
        console::show(&match before {
            Some(before) => report::baselines::changes(&before, &after, &shown),
            None => report::baselines::show(&after, &shown),
        });
        outliers(&after, &runs).iter().for_each(|outlier| console::warn(outlier));
        let (path, runs) = (folder.path(&version), figures::count(after.runs.len(), "run"));
        console::show(&format!("\nWrote {} with {runs}. Review and commit it.", path.display()));
        if let Some(highest) = folder.versions()?.pop().filter(|highest| *highest != version) {
            console::warn(&format!(
                "runs still use {highest}, the highest version, unless given --baseline {version}"
            ));
        }
        Ok(())
    }

    pub fn destination(
        &self,
        project: &Project,
        runs: &[Stored],
    ) -> Result<(BaselineFolder, Version)> {
        let newest = &runs.last().context("there is no run")?.manifest;
        let folder = project.store().folder(&newest.suite, &newest.hardware)?;
        let version = self.version_for(&folder, newest)?;
        Ok((folder, version))
    }

    /// The baseline as it is with `runs` in it.
    pub fn apply(
        &self,
        existing: Option<Baseline>,
        version: &Version,
        runs: &[Stored],
    ) -> Result<Baseline> {
        let first = &runs.first().context("there is no run")?.manifest;
        self.check_fits(existing.as_ref(), first)?;
        let mut baseline = existing.unwrap_or_else(|| Baseline::empty(first, version));
        if self.replace {
            baseline.forget(
                runs.iter().flat_map(|run| &run.manifest.cells).map(|cell| cell.id.as_str()),
            );
        }
        for Stored { path, manifest, criteria, .. } in runs {
            let same = manifest.setup.stage_config == first.setup.stage_config;
            ensure!(
                same,
                "{} ran under another stage config than the runs before it; leave one out",
                path.display()
            );
            for addition in
                Addition::all_of(manifest, |cell, metric| is_kept(criteria, cell, metric))
            {
                baseline.add(addition).iter().for_each(|notice| console::warn(notice));
            }
            if baseline.newest_run().is_some_and(|run| run.job == manifest.job) {
                baseline.setup = manifest.setup.clone();
            }
        }
        if let Some(reason) = &self.reason {
            baseline.reason.clone_from(reason);
        }
        Ok(baseline)
    }
}

/// Enough to gate another usual metric later, and little enough to review.
fn is_kept(criteria: &Criteria, cell: &str, metric: &str) -> bool {
    let is_usual = match Statistic::split(metric) {
        _ if crate::metrics::subtask::split(metric).is_some() => false,
        Some((Statistic::Percentile(rank), _)) => rank == 95.0 || rank == 99.0,
        Some((statistic, _)) => matches!(statistic, Statistic::Mean | Statistic::Median),
        None => !metric.starts_with("client_"),
    };
    is_usual && !super::served::is_detail(metric)
        || criteria.policies.get(cell).is_some_and(|policy| policy.metric_names().contains(&metric))
}

fn outliers(baseline: &Baseline, runs: &[Stored]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (id, cell) in &baseline.cells {
        let Some(policy) = runs.iter().find_map(|run| run.criteria.policies.get(id)) else {
            continue;
        };
        for rule in policy.rules.iter().filter(|rule| matches!(rule.role, Role::Blocking { .. })) {
            let (name, unit) = (&rule.metric.name, &rule.metric.unit);
            let (dates, values): (Vec<_>, Vec<f64>) = baseline
                .runs_of(cell)
                .filter_map(|(run, values)| Some((run.date, *values.get(name)?)))
                .unzip();
            let usual = figures::optional(cell.sample(name).map(|sample| sample.median()), unit);
            warnings.extend(stats::outliers(&values).into_iter().map(|index| {
                let (date, value) = (dates[index].strftime("%F %R"), figures::value(values[index], unit));
                format!("outlier: `{name}` of `{id}` is {value} in the run of {date}, against a usual {usual}")
            }));
        }
    }
    warnings
}
