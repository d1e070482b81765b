//! The one place that settles what a run is held to: by the checkout, by the revision of
//! `--baseline-ref`, or by what was stored with the run.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Reference, imported, notes};
use crate::baseline::{Baseline, Requirement, Store};
use crate::config::{Cell, DEFAULT_MAX_BASELINE_AGE, Policy, Suite, Waiver};
use crate::metrics;
use crate::project::{Project, flag};
use crate::record::{CellInfo, Identity, Manifest, RunKind};
use crate::runs::{Criteria, StoredRun, today};

/// `--baseline` and `--baseline-ref`.
#[derive(Debug, Clone, Default)]
pub struct BaselineChoice {
    pub requirement: Option<Requirement>,
    pub reference: Option<String>,
}

/// Where baselines, tolerances and waivers come from.
pub struct CriteriaSource<'a> {
    project: &'a Project,
    choice: BaselineChoice,
    store: Store,
    /// The suite as the revision has it.
    suite: Option<Suite>,
    /// How the checkout differs from that revision.
    changes: Vec<String>,
}

impl BaselineChoice {
    fn is_made(&self) -> bool {
        self.requirement.is_some() || self.reference.is_some()
    }

    pub fn read_reference(&self, project: &Project) -> Result<Option<Reference>> {
        self.reference.as_ref().map(|name| Reference::read(project, name)).transpose()
    }

    pub fn flags(&self) -> Vec<String> {
        [
            flag("--baseline", self.requirement.as_ref()),
            flag("--baseline-ref", self.reference.as_ref()),
        ]
        .concat()
    }
}

impl<'a> CriteriaSource<'a> {
    pub fn read(project: &'a Project, suite: &str, choice: &BaselineChoice) -> Result<Self> {
        let reference = choice.read_reference(project)?;
        Ok(Self {
            project,
            choice: choice.clone(),
            store: reference.as_ref().map_or_else(|| project.store(), Reference::store),
            changes: reference.as_ref().map_or(Vec::new(), |it| it.changes(project, suite)),
            suite: reference.and_then(|it| it.config?.suites.remove(suite)),
        })
    }

    /// A change cannot leave the stricter comparison by editing its own config.
    pub fn demands_interleaving(&self) -> bool {
        self.suite.as_ref().is_some_and(|suite| suite.interleaves)
    }

    /// The revision may name a percentile that the checkout does not, or allow fewer failures, so
    /// its cells say what is worked out and what is measured again.
    /// Nor can a change drop its score, choose who transcribes it, or move the limits that define
    /// a goodput or a capacity.
    pub fn bind(&self, suite: &mut Suite) {
        let theirs = self.suite.as_ref().map(Suite::cells_by_id).unwrap_or_default();
        if let Some(transcriber) = self.suite.as_ref().and_then(Suite::transcriber_in_use) {
            let transcriber = suite.transcriber.insert(transcriber.clone());
            suite.server.simulated.then(|| transcriber.fit_to_simulator());
        }
        for cell in &mut suite.cells {
            let Some(binding) = theirs.get(cell.id.as_str()) else { continue };
            cell.failure_rate = binding.failure_rate;
            if describes(binding, &cell.workload.identity()) {
                cell.policy = binding.policy.clone();
                cell.workload.score = binding.workload.score.or(cell.workload.score);
                cell.workload.bounds = binding.workload.bounds.clone();
                if !binding.workload.goodput.is_empty() {
                    cell.workload.goodput = binding.workload.goodput.clone();
                }
            }
        }
    }

    pub fn policies(&self, manifest: &Manifest) -> BTreeMap<String, Policy> {
        policies(manifest, [self.suite.as_ref(), self.project.known_suite(&manifest.suite)], None)
    }

    /// Has a policy only for the cells that a config describes.
    pub fn criteria(&self, manifest: &Manifest) -> Result<Criteria> {
        let current = self.project.known_suite(&manifest.suite);
        let binding = self.suite.as_ref().or(current);
        let (baseline, mut notes) = self.baseline(manifest)?;
        notes.splice(
            0..0,
            self.choice.reference.as_ref().and_then(|it| notes::on_changes(&self.changes, it)),
        );
        if let Some(suite) = current {
            notes.extend(
                baseline.as_ref().and_then(|it| notes::on_dropped_cells(it, suite, manifest)),
            );
            notes.extend(notes::on_stray_waivers(self.project, suite, Some(&manifest.hardware))?);
        }
        let cells = current.iter().flat_map(|suite| &suite.cells);
        let with_figures = cells.filter(|cell| !cell.references.is_empty());
        let waivers = binding.iter().flat_map(|suite| &suite.waivers);
        let applies =
            |waiver: &&Waiver| waiver.hardware.as_ref().is_none_or(|key| *key == manifest.hardware);
        let max_age = binding.map_or(DEFAULT_MAX_BASELINE_AGE, |suite| suite.max_baseline_age);
        Ok(Criteria {
            policies: policies(manifest, [binding, current], baseline.as_ref()),
            must_detect: must_detect(manifest, [binding, current]),
            calibration: self.store.folder(&manifest.suite, &manifest.hardware)?.calibration()?,
            references: with_figures
                .map(|cell| (cell.id.clone(), cell.references.clone()))
                .collect(),
            waivers: waivers.filter(applies).cloned().collect(),
            today: today(),
            baseline,
            max_baseline_age_days: max_age.as_secs() / (24 * 3600),
            notes,
            has_chosen_baseline: self.choice.is_made(),
            is_from_revision: self.choice.reference.is_some(),
            program: self.project.program().to_owned(),
            global_flags: self.project.global_flags(),
            server_flags: Vec::new(),
            judging_flags: self.choice.flags(),
        })
    }

    /// With what the user should know about it, or about why there is none.
    fn baseline(&self, manifest: &Manifest) -> Result<(Option<Baseline>, Vec<String>)> {
        let folder = self.store.folder(&manifest.suite, &manifest.hardware)?;
        let requirement = self.choice.requirement.as_ref();
        let Some(baseline) = folder.select(requirement)? else {
            return Ok((
                None,
                Vec::from_iter(notes::on_no_baseline(&self.store, &folder, requirement)?),
            ));
        };
        let (own, recorded) = (&manifest.suite, baseline.suite.clone());
        Ok(if recorded == *own {
            (Some(baseline), Vec::new())
        } else if self.project.known_suite(&recorded).is_some()
            || self.store.suites()?.contains(&recorded)
        {
            (
                None,
                vec![format!(
                    "The baseline filed under `{own}` was recorded for the suite `{recorded}`, so it is not used."
                )],
            )
        } else {
            (
                Some(baseline),
                vec![format!(
                    "The baseline was recorded for a suite `{recorded}`, which is taken for an earlier name of this one."
                )],
            )
        })
    }
}

/// For a stored run: today's baseline and tolerances where this machine has them, else the run's
/// own. A run that chose its baseline by flag keeps it, unless `choice` makes another.
pub fn latest_criteria(
    project: &Project,
    run: &StoredRun,
    choice: &BaselineChoice,
) -> Result<Criteria> {
    let then = Criteria { today: today(), ..run.criteria.clone() };
    if then.has_chosen_baseline && !choice.is_made() {
        return Ok(then);
    }
    let now =
        CriteriaSource::read(project, &run.manifest.suite, choice)?.criteria(&run.manifest)?;
    let policies = then.policies.clone().into_iter().chain(now.policies.clone()).collect();
    let is_known = choice.is_made() || project.known_suite(&run.manifest.suite).is_some();
    let waivers = if is_known { now.waivers.clone() } else { then.waivers.clone() };
    let must_detect = if is_known { now.must_detect.clone() } else { then.must_detect.clone() };
    let calibration = now.calibration.clone().or(then.calibration.clone());
    if now.baseline.is_none() && then.baseline.is_some() && !choice.is_made() {
        return Ok(Criteria { policies, must_detect, calibration, waivers, ..then });
    }
    let judging_flags =
        if choice.is_made() { now.judging_flags.clone() } else { then.judging_flags };
    let references = then.references.into_iter().chain(now.references).collect();
    Ok(Criteria {
        policies,
        must_detect,
        calibration,
        references,
        waivers,
        server_flags: then.server_flags,
        judging_flags,
        ..now
    })
}

/// Gives upstream's results what a run folder knows of itself.
pub fn adopt(project: &Project, run: &mut StoredRun, suite: &str, hardware: &str) {
    (run.manifest.suite, run.manifest.hardware) = (suite.to_owned(), hardware.to_owned());
    run.criteria.policies = policies(&run.manifest, [project.known_suite(suite), None], None);
}

/// By cell, from the first of `suites` that describes it.
fn policies(
    manifest: &Manifest,
    suites: [Option<&Suite>; 2],
    baseline: Option<&Baseline>,
) -> BTreeMap<String, Policy> {
    if manifest.kind == RunKind::Imported {
        return imported::policies(manifest, suites[0], baseline).collect();
    }
    let by_id = Vec::from_iter(suites.into_iter().flatten().map(Suite::cells_by_id));
    let policy = |info: &CellInfo| {
        let mut cells = by_id.iter().filter_map(|cells| cells.get(info.id.as_str()));
        let mut policy = cells.find(|cell| describes(cell, &info.workload))?.policy.clone();
        // The memory of a server that the gate did not start is out of sight.
        policy
            .objectives
            .retain(|it| !manifest.attached || it.metric.name != metrics::MEMORY_DRIFT);
        Some((info.id.clone(), policy.with_subtasks(&info.subtasks)))
    };
    manifest.cells.iter().filter_map(policy).collect()
}

fn must_detect(manifest: &Manifest, suites: [Option<&Suite>; 2]) -> BTreeMap<String, f64> {
    let by_id = Vec::from_iter(suites.into_iter().flatten().map(Suite::cells_by_id));
    let size = |info: &CellInfo| match by_id.iter().find_map(|cells| cells.get(info.id.as_str())) {
        Some(cell) => cell.must_detect,
        None => suites[0]?.must_detect,
    };
    manifest.cells.iter().filter_map(|info| Some((info.id.clone(), size(info)?))).collect()
}

/// A namesake that asks for other output names metrics that the measured cell cannot have.
fn describes(cell: &Cell, measured: &Identity) -> bool {
    let identity = cell.workload.identity();
    ["backend", "extra_body.modalities"].iter().all(|key| identity.get(*key) == measured.get(*key))
}
