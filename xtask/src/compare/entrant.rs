//! One path, read as one run with its passes of each cell.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config::Policy;
use crate::judge::{self, Flaw, ReadyRun};
use crate::project::Project;
use crate::record::{CellInfo, Identity, Manifest, Measurement, RunKind};
use crate::runs::{self, Criteria, StoredRun, Wanted};
use crate::upstream::Settings;

/// In the workload of upstream's results: the test, which is named for its server's config.
pub const TEST: &str = "test";

pub struct Entrant {
    /// As given.
    pub path: PathBuf,
    /// Without any base build.
    pub manifest: Manifest,
    pub is_imported: bool,
    pub flaws: Vec<Flaw>,
    /// Those that it measured.
    pub cells: Vec<MeasuredCell>,
}

pub struct MeasuredCell {
    /// The first run's name for it.
    pub id: String,
    /// The name that its own run, and so its flaws, know it by.
    pub own_id: String,
    pub workload: Identity,
    pub policy: Policy,
    /// Without the distorted ones, unless all are. Never empty.
    pub passes: Vec<Measurement>,
    /// Distorted ones included.
    pub taken: usize,
    /// Empty but for upstream's files.
    pub settings: Settings,
}

impl Entrant {
    pub fn read(path: &Path, suite: Option<&str>, hardware: Option<&str>) -> Result<Self> {
        let found = runs::find(&[path.to_owned()], Wanted::Anything)?.all_usable()?;
        let recorded = found.recorded_settings();
        let mut run = found.into_one_run(suite).with_context(|| path.display().to_string())?;
        judge::file_as_given(&Project::default(), &mut run, suite, hardware);
        Ok(Self::of(path, run, &recorded))
    }

    fn of(path: &Path, run: StoredRun, recorded: &BTreeMap<String, Settings>) -> Self {
        // As in a recording, each further result of a cell is one more pass over it.
        let manifest = Manifest { kind: RunKind::Recording, ..run.manifest.without_base() };
        let criteria = Criteria { baseline: None, waivers: Vec::new(), ..run.criteria };
        let ready = ReadyRun::new(&manifest, &criteria);
        let by_cell = ready.manifest.measurements_by_cell();
        let cell = |info: &CellInfo| {
            let taken = by_cell.get(info.id.as_str())?;
            Some(MeasuredCell {
                id: info.id.clone(),
                own_id: info.id.clone(),
                workload: info.workload.clone(),
                policy: criteria.policies.get(&info.id).cloned().unwrap_or_default(),
                passes: soundest(taken),
                taken: taken.len(),
                settings: recorded.get(&info.id).cloned().unwrap_or_default(),
            })
        };
        Self {
            path: path.to_owned(),
            is_imported: run.manifest.kind == RunKind::Imported,
            flaws: ready.flaws(),
            cells: ready.manifest.cells.iter().filter_map(cell).collect(),
            manifest,
        }
    }

    pub fn cell(&self, id: &str) -> Option<&MeasuredCell> {
        self.cells.iter().find(|cell| cell.id == id)
    }

    /// Upstream tries another stage config as another test, whose name is part of each cell's id.
    /// A cell takes the id of the first run's that differs in nothing else, if there is just one.
    pub fn match_tests_with(&mut self, first: &Self) {
        let twin = |cell: &MeasuredCell| {
            let (_, theirs) = self.only_one_like(cell).zip(first.only_one_like(cell))?;
            Some(theirs.id.clone()).filter(|id| self.cell(id).is_none())
        };
        let with_test = |cell: &MeasuredCell| cell.workload.get(TEST).and_then(|_| twin(cell));
        let twins = Vec::from_iter(self.cells.iter().map(with_test));
        for (cell, twin) in self.cells.iter_mut().zip(twins) {
            cell.id = twin.unwrap_or(cell.id.clone());
        }
    }

    fn only_one_like(&self, cell: &MeasuredCell) -> Option<&MeasuredCell> {
        let work = cell.work();
        let mut alike = self.cells.iter().filter(|own| own.work() == work);
        alike.next().filter(|_| alike.next().is_none())
    }
}

impl MeasuredCell {
    /// What was asked of the server.
    pub fn work(&self) -> Identity {
        let mut work = self.workload.clone();
        work.remove(TEST);
        work
    }
}

fn soundest(taken: &[&Measurement]) -> Vec<Measurement> {
    let has_sound = taken.iter().any(|pass| pass.distortion.is_none());
    let kept = taken.iter().filter(|pass| !has_sound || pass.distortion.is_none());
    kept.copied().cloned().collect()
}
