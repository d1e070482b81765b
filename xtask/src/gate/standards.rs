//! Finding a run's criteria: in the checkout, or at the revision of `--baseline-ref`.

use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::criteria::{Criteria, today};
use super::project::flag;
use super::{Project, imported, probes};
use crate::baseline::{Baseline, BaselineFolder, Requirement, Store};
use crate::config::{Cell, Config, DEFAULT_MAX_BASELINE_AGE, FailureRate, Suite, Waiver};
use crate::files::{self, Kind};
use crate::git::Repository;
use crate::record::{CellInfo, Manifest, RunKind};

/// `--baseline` and `--baseline-ref`.
#[derive(Debug, Clone, Default)]
pub struct BaselineChoice {
    pub requirement: Option<Requirement>,
    pub reference: Option<String>,
}

/// Where baselines, tolerances and waivers come from.
pub struct CriteriaSource {
    choice: BaselineChoice,
    store: Store,
    /// The suite as that revision has it.
    suite: Option<Suite>,
    _export: Option<TempDir>,
}

impl BaselineChoice {
    pub fn flags(&self) -> Vec<String> {
        [
            flag("--baseline", self.requirement.as_ref()),
            flag("--baseline-ref", self.reference.as_ref()),
        ]
        .concat()
    }
}

impl CriteriaSource {
    pub fn read(project: &Project, suite: &str, choice: &BaselineChoice) -> Result<Self> {
        let choice = choice.clone();
        let Some(reference) = choice.reference.clone() else {
            return Ok(Self { choice, store: project.store(), suite: None, _export: None });
        };
        let repository = Repository::needed_by("--baseline-ref", project.root())?;
        let commit = repository.commit(&reference).context("--baseline-ref")?;
        let export =
            TempDir::with_prefix("perf-gate-").context("cannot make a temporary folder")?;
        let root = repository.inside(project.root())?;
        let mut config = None;
        if let Some(name) = project.config.as_ref().and_then(|config| config.path.file_name()) {
            repository.export(&commit, &root.join(name), export.path())?;
            let (copy, shown) =
                (export.path().join(&root).join(name), format!("{reference}:{}", name.display()));
            config = copy
                .exists()
                .then(|| Config::parse(Path::new(&shown), &files::text(&copy, Kind::Config)?))
                .transpose()?;
        }
        let folder = config.as_ref().map_or(project.baselines(), |config| &config.baselines);
        let folder = repository.inside(&project.root().join(folder))?;
        repository.export(&commit, &folder.join(suite), export.path())?;
        let store = Store::at(export.path().join(folder));
        let suite = config.and_then(|mut config| config.suites.remove(suite));
        Ok(Self { choice, store, suite, _export: Some(export) })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// As the revision of `--baseline-ref` has it.
    pub fn failure_rate(&self, cell: &str) -> Option<FailureRate> {
        let cells = &self.suite.as_ref()?.cells;
        Some(cells.iter().find(|known| known.id == cell)?.failure_rate)
    }

    /// Has a policy only for the cells that a config describes.
    pub fn criteria(&self, project: &Project, manifest: &Manifest) -> Result<Criteria> {
        let current = project.known_suite(&manifest.suite);
        let binding = self.suite.as_ref().or(current);
        let by_id =
            Vec::from_iter([binding, current].into_iter().flatten().map(Suite::cells_by_id));
        let policy_of = |info: &CellInfo| {
            let mut cells = by_id.iter().filter_map(|cells| cells.get(info.id.as_str()));
            let policy = cells.find(|cell| describes(cell, info))?.policy.clone();
            let policy = if manifest.attached { probes::on_running_server(policy) } else { policy };
            Some((info.id.clone(), policy.with_subtasks(&info.subtasks)))
        };
        let folder = self.store.folder(&manifest.suite, &manifest.hardware)?;
        let baseline = folder.select(self.choice.requirement.as_ref())?;
        let mut notes = self.changes_to_standards(project, manifest)?;
        notes.extend(match &baseline {
            Some(baseline) => current.and_then(|suite| dropped_cells(baseline, suite, manifest)),
            None => self.why_none(manifest)?,
        });
        if let Some(suite) = current {
            notes.extend(super::waivers::strays(project, suite, Some(&manifest.hardware))?);
        }
        let max_age = binding.map_or(DEFAULT_MAX_BASELINE_AGE, |suite| suite.max_baseline_age);
        let policies = match manifest.kind {
            RunKind::Imported => imported::policies(manifest, binding, baseline.as_ref()).collect(),
            _ => manifest.cells.iter().filter_map(policy_of).collect(),
        };
        let cells = current.iter().flat_map(|suite| &suite.cells);
        let referred = cells.filter(|cell| !cell.references.is_empty());
        let waivers = binding.iter().flat_map(|suite| &suite.waivers);
        let applies =
            |waiver: &&Waiver| waiver.hardware.as_ref().is_none_or(|key| *key == manifest.hardware);
        Ok(Criteria {
            waivers: waivers.filter(applies).cloned().collect(),
            today: today(),
            policies,
            references: referred.map(|cell| (cell.id.clone(), cell.references.clone())).collect(),
            baseline,
            max_baseline_age_days: max_age.as_secs() / (24 * 3600),
            notes,
            program: project.program().to_owned(),
            global_flags: project.global_flags(),
            server_flags: Vec::new(),
            judging_flags: self.choice.flags(),
        })
    }

    fn why_none(&self, manifest: &Manifest) -> Result<Option<String>> {
        let names = |names: Vec<String>| format!("`{}`", names.join("`, `"));
        let versions = self.store.folder(&manifest.suite, &manifest.hardware)?.versions()?;
        if let Some(requirement) = self.choice.requirement.as_ref().filter(|_| !versions.is_empty())
        {
            let versions = names(versions.iter().map(ToString::to_string).collect());
            return Ok(Some(format!("No baseline matches `{requirement}`; there is {versions}.")));
        }
        let others: Vec<String> =
            self.store.folders(&manifest.suite)?.into_iter().map(|s| s.hardware).collect();
        Ok((!others.is_empty()).then(|| {
            format!(
                "There is no comparable baseline for `{}`, only for {}.",
                manifest.hardware,
                names(others)
            )
        }))
    }

    /// A change that moves the goalposts is judged by the old ones, and its reviewer is told.
    fn changes_to_standards(&self, project: &Project, manifest: &Manifest) -> Result<Vec<String>> {
        let Some(reference) = &self.choice.reference else { return Ok(Vec::new()) };
        let all = |store: &Store| -> Result<Vec<Vec<Baseline>>> {
            store.folders(&manifest.suite)?.iter().map(BaselineFolder::read_all).collect()
        };
        let mut changed = Vec::new();
        if all(&project.store()).ok() != Some(all(&self.store)?) {
            changed.push("the baselines".to_owned());
        }
        if let (Some(theirs), Some(ours)) = (&self.suite, project.known_suite(&manifest.suite)) {
            changed.extend((ours.waivers != theirs.waivers).then(|| "the waivers".to_owned()));
            let tier_moved = ours.default_tier != theirs.default_tier;
            changed.extend(tier_moved.then(|| "the default tier".to_owned()));
            let ours = ours.cells_by_id();
            for cell in &theirs.cells {
                match ours.get(cell.id.as_str()) {
                    None => changed.push(format!("the matrix, dropping `{}`", cell.id)),
                    Some(ours) if ours.tiers != cell.tiers => {
                        changed.push(format!("the tiers of `{}`", cell.case))
                    }
                    Some(ours) if ours.policy != cell.policy => {
                        changed.push(format!("the tolerances or objectives of `{}`", cell.case));
                    }
                    Some(ours) if ours.failure_rate != cell.failure_rate => {
                        changed.push(format!("the `max_failure_rate` of `{}`", cell.case));
                    }
                    Some(_) => {}
                }
            }
        }
        changed.dedup();
        let note = format!(
            "This change itself changes {}. It was judged by those of `{reference}`.",
            changed.join("; ")
        );
        Ok((!changed.is_empty()).then_some(note).into_iter().collect())
    }
}

/// A namesake that asks for other output names metrics that the measured cell cannot have.
fn describes(cell: &Cell, measured: &CellInfo) -> bool {
    let agrees = |key: &&str| cell.workload.identity().get(*key) == measured.workload.get(*key);
    ["backend", "extra_body.modalities"].iter().all(agrees)
}

/// A case that was renamed or removed is no longer gated, which should not go unseen.
fn dropped_cells(baseline: &Baseline, suite: &Suite, manifest: &Manifest) -> Option<String> {
    let cells = suite.cells_by_id();
    let is_dropped = |id: &&String| !cells.contains_key(id.as_str());
    let dropped: Vec<&str> = baseline.cells.keys().filter(is_dropped).map(String::as_str).collect();
    (manifest.kind != RunKind::Imported && !dropped.is_empty()).then(|| {
        format!(
            "The baseline has `{}`, which the suite no longer measures, so a slowdown there would \
             pass. If that is intended, record a baseline with a new `--version`.",
            dropped.join("`, `")
        )
    })
}
