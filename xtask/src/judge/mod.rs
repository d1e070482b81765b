//! A run and its criteria, turned into a report. It starts no server and prints nothing.
//!
//! Every command that gives or needs a verdict makes a [`ReadyRun`], and a live run asks one for
//! each next step.

mod advice;
mod criteria;
mod explain;
mod filing;
mod flaws;
mod imported;
mod machine;
mod notes;
mod procedure;
mod reference;
mod report;
mod rescored;
mod unrecorded;
mod waivers;

use crate::baseline::BaselinePass;
use crate::record::{
    CellInfo, Departure, Manifest, Measurement, Pairing, Progress, Purpose, RunKind, Values,
};
use crate::runs::Criteria;
use crate::verdict::{
    CellEvidence, Confirmation, Evidence, Outcome, Procedure, ReferenceRun, Step,
};

pub use criteria::{BaselineChoice, CriteriaSource, latest_criteria};
pub use filing::{Filing, file_as_given};
pub use flaws::Flaw;
pub use notes::on_stray_waivers;
pub use reference::Reference;

/// A run with everything settled that its verdict rests on.
pub struct ReadyRun {
    /// With its derived values worked out.
    pub manifest: Manifest,
    /// With only as much of the baseline as can judge this run.
    pub criteria: Criteria,
    /// In the order of the manifest's cells, with the waivers in force applied.
    evidence: Evidence,
    procedure: Procedure,
}

impl ReadyRun {
    pub fn new(manifest: &Manifest, criteria: &Criteria) -> Self {
        let (mut manifest, mut criteria) = (manifest.clone(), criteria.clone());
        manifest.departures.extend(manifest.dirty.then_some(Departure::Uncommitted));
        drop_foreign_baseline(&manifest, &mut criteria);
        let means = match (manifest.kind, &manifest.base) {
            (RunKind::Imported, _) => {
                imported::prepare(&mut manifest, &mut criteria);
                Confirmation::SinglePass
            }
            (_, Some(_)) => Confirmation::BaseBuild,
            (_, None) => Confirmation::Repeats,
        };
        fit_baseline(&mut manifest, &mut criteria);
        for taken in &mut manifest.measurements {
            criteria
                .policies
                .get(&taken.cell)
                .into_iter()
                .for_each(|policy| policy.derive(&mut taken.values));
        }
        let procedure = procedure::of(&manifest, &mut criteria);
        let evidence = Evidence { means, cells: Vec::new() };
        let mut run = Self { manifest, criteria, evidence, procedure };
        let (evidence, notes) = run.unwaived_evidence();
        run.evidence = evidence;
        run.criteria.notes.extend(notes);
        waivers::apply(&mut run.evidence, &mut run.procedure, &run.criteria);
        run
    }

    /// What to measure next, or `None` when more measuring would settle nothing.
    pub fn next_step(&self) -> Option<Step> {
        self.procedure.next_step(&self.evidence)
    }

    /// Whether a pair that is under way, and has shown this so far, should be sent more requests.
    pub fn wants_more_requests(&self, so_far: &[Measurement; 2], pairing: &Pairing) -> bool {
        self.evidence.cells.iter().find(|cell| cell.id == pairing.cell).is_some_and(|cell| {
            let measurements = [&cell.measurements[..], so_far].concat();
            // Speech is scored only once both servers have stopped.
            let policy = cell.policy.without_scores();
            let cell = CellEvidence { measurements, policy, ..cell.clone() };
            self.procedure.wants_more_requests(&cell, pairing)
        })
    }

    pub fn outcome(&self) -> Outcome {
        self.decide(&self.evidence, &self.procedure)
    }

    /// The baseline's passes of a cell, oldest first; none if its workload was another.
    pub fn baseline_passes(&self, info: &CellInfo) -> Vec<(&BaselinePass, Values)> {
        let Some(baseline) = &self.criteria.baseline else { return Vec::new() };
        let cell = baseline.cells.get(&info.id).filter(|cell| cell.workload == info.workload);
        let mut passes: Vec<_> = cell.into_iter().flat_map(|cell| baseline.runs_of(cell)).collect();
        if let Some(policy) = self.criteria.policies.get(&info.id) {
            passes.iter_mut().for_each(|(_, values)| policy.derive(values));
        }
        passes
    }

    /// A finished run can have suspects that it never repeated, if it ran against another baseline
    /// or none. They stay in doubt, unless its one pass is plain enough to say more.
    fn decide(&self, evidence: &Evidence, procedure: &Procedure) -> Outcome {
        let outcome = procedure.judge(evidence);
        let is_one_pass = self.manifest.progress == Progress::Finished
            && evidence.cells.iter().all(|cell| cell.measurements.len() <= 1);
        if !is_one_pass || procedure.next_step(evidence).is_none() {
            return outcome;
        }
        let alone =
            procedure.judge(&Evidence { means: Confirmation::SinglePass, ..evidence.clone() });
        if alone.verdict >= outcome.verdict { alone } else { outcome }
    }

    /// With notes on what the baseline cannot judge.
    fn unwaived_evidence(&self) -> (Evidence, Vec<String>) {
        let mut evidence = Evidence { means: self.evidence.means, cells: self.cell_evidence() };
        let mut notes = Vec::from_iter(unrecorded::excuse(&mut evidence));
        // Only now, or they would be excused as never recorded.
        if let Some(baseline) = &self.criteria.baseline {
            notes.extend(rescored::forget(&mut evidence, &self.manifest, baseline));
        }
        (evidence, notes)
    }

    fn cell_evidence(&self) -> Vec<CellEvidence> {
        let by_cell = self.manifest.measurements_by_cell();
        let cell = |info: &CellInfo| {
            let taken = by_cell.get(info.id.as_str()).into_iter().flatten();
            let mut measurements: Vec<_> = taken.copied().cloned().collect();
            if self.manifest.kind == RunKind::Recording {
                measurements.iter_mut().skip(1).for_each(|later| later.purpose = Purpose::Repeat);
            }
            let passes = self.baseline_passes(info).into_iter();
            CellEvidence {
                id: info.id.clone(),
                policy: self.criteria.policies.get(&info.id).cloned().unwrap_or_default(),
                reference: passes
                    .map(|(pass, values)| ReferenceRun { job: pass.job.clone(), values })
                    .collect(),
                measurements,
            }
        };
        self.manifest.cells.iter().map(cell).collect()
    }
}

fn drop_foreign_baseline(manifest: &Manifest, criteria: &mut Criteria) {
    let Some(baseline) = &criteria.baseline else { return };
    let misfit = if baseline.simulated != manifest.simulated {
        Some(
            "Of this run and the baseline only one is simulated, so they are not comparable."
                .to_owned(),
        )
    } else {
        (baseline.hardware != manifest.hardware).then(|| {
            format!("The baseline is of `{}`, so it is not comparable.", baseline.hardware)
        })
    };
    if let Some(note) = misfit {
        criteria.baseline = None;
        criteria.notes.push(note);
    }
}

/// Takes the run itself out of its baseline, and says which cells the baseline cannot judge.
fn fit_baseline(manifest: &mut Manifest, criteria: &mut Criteria) {
    let Some(baseline) = &mut criteria.baseline else { return };
    criteria.notes.extend(notes::on_workloads(manifest, baseline));
    let own = baseline.passes_from(manifest);
    if own.is_empty() {
        return;
    }
    match baseline.leave_out(&own) {
        true => criteria.notes.push("The baseline holds this very run. So as not to compare it with itself, only its other runs were used.".to_owned()),
        false => drop(manifest.departures.insert(Departure::OwnBaseline)),
    }
}
