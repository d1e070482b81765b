//! A new state of a baseline, made a run at a time.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use semver::Version;

use super::extend::Addition;
use super::version::version_of_release;
use super::{Baseline, BaselineFolder};
use crate::config::Policy;
use crate::metrics::{self, Statistic};
use crate::record::{CellInfo, Manifest, Setup};

/// How runs are to enter a baseline.
#[derive(Debug, Clone, Default)]
pub struct BaselineUpdate {
    pub version: Option<Version>,
    pub reason: Option<String>,
    /// Whether they take the place of the runs that their cells already have.
    pub replace: bool,
}

/// A baseline with the runs that have been added so far.
pub struct Draft {
    pub baseline: Baseline,
    /// With `replace`, the cells whose earlier runs are gone.
    replaced: Option<BTreeSet<String>>,
    /// That of the newest run, whose stage config and scoring the others must share.
    setup: Setup,
}

impl BaselineUpdate {
    /// The version given, else the release measured, else the newest in the folder.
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
        let transcribers =
            existing.setup.transcriber.as_ref().zip(manifest.setup.transcriber.as_ref());
        ensure!(
            existing.cells.keys().all(is_replaced)
                || transcribers.is_none_or(|(old, new)| old == new),
            "baseline {} has word error rates by another transcriber; give a new --version, or replace all its cells",
            existing.version
        );
        let is_rekeyed = |info: &&CellInfo| {
            existing.cells.get(&info.id).is_some_and(|cell| cell.workload == info.workload)
                && existing.setup.other_scoring(&manifest.setup, &info.id).is_some()
        };
        if let Some(info) = manifest.cells.iter().find(is_rekeyed).filter(|_| !self.replace) {
            bail!(
                "baseline {} has other right answers for `{}`; give a new --version, or replace that cell",
                existing.version,
                info.id
            );
        }
        Ok(())
    }

    /// For runs like `newest`, which must still be added.
    pub fn draft(
        &self,
        existing: Option<Baseline>,
        version: &Version,
        newest: &Manifest,
    ) -> Result<Draft> {
        self.check_fits(existing.as_ref(), newest)?;
        let mut baseline = existing.unwrap_or_else(|| Baseline::empty(newest, version));
        baseline.reason = self.reason.clone().unwrap_or(baseline.reason);
        Ok(Draft {
            baseline,
            replaced: self.replace.then(BTreeSet::new),
            setup: newest.setup.clone(),
        })
    }
}

impl Draft {
    /// Returns what the user should know about it. `policies` are by cell.
    pub fn add(
        &mut self,
        manifest: &Manifest,
        policies: &BTreeMap<String, Policy>,
    ) -> Result<Vec<String>> {
        ensure!(
            manifest.setup.stage_config == self.setup.stage_config,
            "it ran under another stage config than the newest run; leave one out"
        );
        let differs = |info: &CellInfo| manifest.setup.other_scoring(&self.setup, &info.id);
        if let Some(what) = manifest.cells.iter().find_map(differs) {
            bail!("it was scored by {what} than the newest run; leave one out");
        }
        let baseline = &mut self.baseline;
        if let Some(replaced) = &mut self.replaced {
            let cells = manifest.cells.iter().map(|cell| cell.id.as_str());
            baseline.forget(cells.filter(|id| replaced.insert((*id).to_owned())));
        }
        let is_kept = |cell: &str, metric: &str| {
            let names = || policies.get(cell).into_iter().flat_map(Policy::metric_names);
            is_usual(metric)
                || names().any(|name| name == metric)
                || metric.contains(metrics::STANDARD_ERROR)
                    && names().any(|name| metrics::standard_error_of(name) == metric)
        };
        let passes = Addition::all_of(manifest, is_kept);
        let notices = passes.into_iter().flat_map(|pass| baseline.add(pass)).collect();
        // A run of other cells must not erase how these were scored.
        let (old, new) = (baseline.setup.clone(), &manifest.setup);
        if baseline.newest_run().is_some_and(|run| run.job == manifest.job) {
            baseline.setup = new.clone();
        }
        baseline.setup.transcriber = new.transcriber.clone().or(old.transcriber);
        baseline.setup.answers = old.answers.into_iter().chain(new.answers.clone()).collect();
        Ok(notices)
    }
}

/// Enough to gate another usual metric later, and little enough to review.
fn is_usual(metric: &str) -> bool {
    let is_common = match Statistic::split(metric) {
        _ if metrics::subtask::split(metric).is_some() => false,
        Some((Statistic::Percentile(rank), _)) => rank == 95.0 || rank == 99.0,
        Some((statistic, _)) => matches!(statistic, Statistic::Mean | Statistic::Median),
        None => !metric.starts_with("client_") && !metric.starts_with("machine_"),
    };
    is_common && !is_detail(metric)
}

/// Of the many figures about stages and the server, a baseline needs only those that explain a
/// regression.
fn is_detail(metric: &str) -> bool {
    let ends_with_any = |ends: &[&str]| ends.iter().any(|end| metric.ends_with(end));
    match Statistic::split(metric) {
        Some((statistic, series)) if series.starts_with("stage_") => {
            statistic != Statistic::Median
                || !ends_with_any(&["_first_packet_share_ms", "_gen_time_ms", "_engine_tpot_ms"])
        }
        Some((_, series)) => series == "partial_steady_rtf",
        None if metric.starts_with("server_stage_") => false,
        None => metric.starts_with("server_") && metric != "server_e2el_ms",
    }
}
