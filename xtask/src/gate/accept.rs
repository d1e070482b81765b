//! Which stored runs may enter a baseline, and putting them there.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use semver::Version;

use super::criteria::Criteria;
use super::project::SIM;
use super::stored::Stored;
use super::{Project, review};
use crate::baseline::{Addition, Baseline, Shelf, version_of_release};
use crate::config::Role;
use crate::metrics::Statistic;
use crate::record::{Manifest, Progress, RunKind};
use crate::report::{self, console, figures};
use crate::stats;
use crate::verdict::{self, Verdict};

/// How runs are to enter a baseline.
#[derive(Debug, Clone, Default)]
pub struct Acceptance {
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
    acceptance: &Acceptance,
) -> Result<()> {
    acceptance.write(project, admissible(project, paths, suite)?)
}

/// The runs that may enter one baseline, oldest first. The others are named and left out.
pub fn admissible(
    project: &Project,
    paths: &[PathBuf],
    suite: Option<&str>,
) -> Result<Vec<Stored>> {
    let mut found = Stored::read_all(paths)?;
    Stored::file_under(&mut found, project, suite)?;
    let mut runs = Vec::new();
    for run in found {
        let path = &run.path;
        if run.manifest.kind == RunKind::Imported {
            run.manifest.warnings.iter().for_each(|warning| console::warn(warning));
        }
        let is_real =
            project.known_suite(&run.manifest.suite).is_some_and(|suite| !suite.server.simulated);
        let simulated_for_real = run.manifest.simulated && is_real && run.manifest.hardware != SIM;
        match flaw(&run.manifest, &run.criteria)
            .or(simulated_for_real.then(|| "it is simulated".to_owned()))
        {
            Some(flaw) => console::warn(&format!("{} is left out: {flaw}", path.display())),
            None => runs.push(run),
        }
    }
    runs.sort_by_key(|run| run.manifest.started);
    let first = runs.first().context("no run can enter a baseline, so nothing was written")?;
    for run in &runs {
        let key = |run: &Stored| format!("`{}` on `{}`", run.manifest.suite, run.manifest.hardware);
        let (a, b) = (first.path.display(), run.path.display());
        ensure!(
            key(run) == key(first),
            "{a} is {} but {b} is {}; give them to separate updates",
            key(first),
            key(run)
        );
    }
    Ok(runs)
}

/// Why a run cannot enter any baseline.
pub fn flaw(manifest: &Manifest, criteria: &Criteria) -> Option<String> {
    if manifest.progress != Progress::Finished {
        return Some("it did not finish".to_owned());
    }
    if let Some(fault) = manifest.faults.first() {
        return Some(format!("it is not one whole run. {fault}"));
    }
    if manifest.simulated && manifest.hardware != SIM {
        return Some(format!("it is simulated, and cannot stand for `{}`", manifest.hardware));
    }
    failed_cell(manifest, criteria)
}

/// Judges each measurement alone, so that a later good one cannot hide a bad one.
pub fn failed_cell(manifest: &Manifest, criteria: &Criteria) -> Option<String> {
    let alone = |measurement: &crate::record::Measurement| verdict::CellEvidence {
        id: measurement.cell.clone(),
        policy: criteria.policy(&measurement.cell),
        reference: Vec::new(),
        measurements: vec![crate::record::Measurement {
            purpose: Default::default(),
            ..measurement.clone()
        }],
    };
    let ours = manifest.measurements.iter().filter(|m| m.purpose != crate::record::Purpose::Base);
    let evidence =
        verdict::Evidence { means: verdict::Means::SinglePass, cells: ours.map(alone).collect() };
    let failed =
        verdict::judge(&evidence).cells.into_iter().find(|cell| cell.verdict == Verdict::Failed)?;
    Some(format!("`{}` failed: {}", failed.id, failed.reason))
}

impl Acceptance {
    /// The version given, else the release measured, else the newest on the shelf.
    pub fn version_for(&self, shelf: &Shelf, manifest: &Manifest) -> Result<Version> {
        match (&self.version, &manifest.setup.release) {
            (Some(version), _) => Ok(version.clone()),
            (None, Some(release)) => {
                version_of_release(release).context("name the baseline with --version")
            }
            (None, None) => Ok(shelf.versions()?.pop().unwrap_or(Version::new(0, 1, 0))),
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
        let (shelf, version) = self.destination(project, &runs)?;
        let before =
            shelf.find(&version)?.map_or_else(|| shelf.select(None), |found| Ok(Some(found)))?;
        let after = shelf.change(&version, |existing| self.apply(existing, &version, &runs))?;
        let shown = review::shown(project, &after);
        console::show(&match before {
            Some(before) => report::baselines::changes(&before, &after, &shown),
            None => report::baselines::show(&after, &shown),
        });
        outliers(&after, &runs).iter().for_each(|outlier| console::warn(outlier));
        let (path, runs) = (shelf.path(&version), figures::count(after.runs.len(), "run"));
        console::show(&format!("\nWrote {} with {runs}. Review and commit it.", path.display()));
        if let Some(highest) = shelf.versions()?.pop().filter(|highest| *highest != version) {
            console::warn(&format!(
                "runs still use {highest}, the highest version, unless given --baseline {version}"
            ));
        }
        Ok(())
    }

    pub fn destination(&self, project: &Project, runs: &[Stored]) -> Result<(Shelf, Version)> {
        let newest = &runs.last().context("there is no run")?.manifest;
        let shelf = project.store().shelf(&newest.suite, &newest.hardware)?;
        let version = self.version_for(&shelf, newest)?;
        Ok((shelf, version))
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
        None => true,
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
