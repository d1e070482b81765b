//! A manifest and its criteria, turned into a report. Live and stored runs take this one path.

use std::collections::BTreeSet;

use super::criteria::Criteria;
use super::project::flag;
use super::{advice, differences, explain, imported};
use crate::baseline::Baseline;
use crate::config::Policy;
use crate::record::{CellInfo, Manifest, Progress, Purpose, RunKind};
use crate::report::{BaseInfo, BaselineInfo, CellReport, Report, ServerInfo};
use crate::stats::Sample;
use crate::verdict::{
    self, CellEvidence, CellOutcome, Confirmation, Evidence, ReferenceRun, Verdict,
};

pub fn evidence(manifest: &Manifest, criteria: &Criteria) -> Evidence {
    let means = match (manifest.kind, &manifest.base) {
        (RunKind::Imported, _) => Confirmation::SinglePass,
        (_, Some(_)) => Confirmation::BaseBuild,
        (_, None) => Confirmation::Repeats,
    };
    let by_cell = manifest.measurements_by_cell();
    let cell = |info: &CellInfo| {
        let taken = by_cell.get(info.id.as_str()).into_iter().flatten();
        let mut measurements: Vec<_> = taken.copied().cloned().collect();
        if manifest.kind == RunKind::Recording {
            measurements.iter_mut().skip(1).for_each(|later| later.purpose = Purpose::Repeat);
        }
        let policy = criteria.policy(&info.id);
        let mut reference =
            comparable(manifest, criteria).map_or(Vec::new(), |baseline| reference(baseline, info));
        measurements.iter_mut().for_each(|measurement| policy.derive(&mut measurement.values));
        reference.iter_mut().for_each(|run| policy.derive(&mut run.values));
        CellEvidence { id: info.id.clone(), policy, reference, measurements }
    };
    Evidence { means, cells: manifest.cells.iter().map(cell).collect() }
}

pub fn report(manifest: &Manifest, criteria: &Criteria) -> Report {
    if manifest.kind == RunKind::Imported {
        let (manifest, criteria) = imported::as_judged(manifest, criteria);
        return report_on(&manifest, &criteria);
    }
    report_on(manifest, criteria)
}

fn report_on(manifest: &Manifest, criteria: &Criteria) -> Report {
    let evidence = final_evidence(manifest, criteria);
    let outcome = verdict::judge(&evidence);
    let error = match &manifest.progress {
        Progress::Running => {
            Some("the run did not finish: the gate was killed, or is still running".to_owned())
        }
        Progress::Error { message } => Some(message.clone()),
        Progress::Finished | Progress::OutOfBudget => None,
    };
    let baseline = comparable(manifest, criteria);
    let reference =
        manifest.base.as_ref().map(|base| &base.setup).or(baseline.map(|baseline| &baseline.setup));
    // After an error, the cells never reached would only bury it.
    let cells = outcome.cells.into_iter().zip(evidence.cells.iter().zip(&manifest.cells));
    let cells = cells.filter(|(cell, _)| error.is_none() || cell.measurements > 0);
    let mut report = Report {
        verdict: overall(manifest, outcome.verdict),
        faults: manifest.faults.clone(),
        shard: manifest.shard.as_ref().map(|shard| format!("{}/{}", shard.index, shard.count)),
        waivers: Vec::new(),
        suite: manifest.suite.clone(),
        model: manifest.model.clone(),
        hardware: manifest.hardware.clone(),
        simulated: manifest.simulated,
        started: manifest.started,
        commit: manifest.commit.clone(),
        dirty: manifest.dirty,
        head: manifest.head.clone(),
        run_url: manifest.run_url.clone(),
        next_step: None,
        baseline: baseline.map(|baseline| baseline_info(baseline, manifest)),
        base: manifest
            .base
            .as_ref()
            .map(|base| BaseInfo { revision: base.revision.clone(), commit: base.commit.clone() }),
        server: server_info(manifest),
        setup_changes: reference
            .map_or(Vec::new(), |old| differences::of_setup(old, &manifest.setup)),
        stage_config_diff: reference
            .and_then(|old| differences::of_stage_config(old, &manifest.setup)),
        notes: [criteria.notes.clone(), manifest.warnings.clone(), mismatches(manifest, criteria)]
            .concat(),
        cells: cells.map(|(cell, basis)| cell_report(cell, basis, manifest, criteria)).collect(),
        profile: manifest.profile.clone(),
        error,
    };
    report.waivers = super::waivers::account(&mut report.cells, criteria);
    if report.error.is_none() {
        report.notes.extend(outcome.notes);
    }
    report
        .notes
        .extend(BTreeSet::from_iter(criteria.policies.values().flat_map(Policy::idle_limits)));
    report.notes.extend(advice::on_baseline_age(&report, criteria));
    report.next_step = advice::next_step(&report, manifest, criteria);
    report
}

fn overall(manifest: &Manifest, of_cells: Verdict) -> Verdict {
    if matches!(manifest.progress, Progress::Running | Progress::Error { .. }) {
        Verdict::Error
    } else if !manifest.faults.is_empty() {
        Verdict::Failed
    } else if manifest.shard.is_some() && manifest.cells.is_empty() {
        // With more shards than cells, some have nothing to do.
        Verdict::Pass
    } else {
        of_cells
    }
}

/// A finished run that now has suspects it never repeated was measured against another baseline,
/// or none: for this one it is a single pass.
fn final_evidence(manifest: &Manifest, criteria: &Criteria) -> Evidence {
    let mut evidence = evidence(manifest, criteria);
    let one_pass = manifest.progress == Progress::Finished
        && evidence.cells.iter().all(|cell| cell.measurements.len() <= 1);
    if one_pass && verdict::next_step(&evidence).is_some() {
        evidence.means = Confirmation::SinglePass;
    }
    evidence
}

fn comparable<'a>(manifest: &Manifest, criteria: &'a Criteria) -> Option<&'a Baseline> {
    criteria.baseline.as_ref().filter(|baseline| baseline.simulated == manifest.simulated)
}

fn reference(baseline: &Baseline, info: &CellInfo) -> Vec<ReferenceRun> {
    let cell = baseline.cells.get(&info.id).filter(|cell| cell.workload == info.workload);
    let runs = cell.into_iter().flat_map(|cell| baseline.runs_of(cell));
    runs.map(|(run, values)| ReferenceRun { job: run.job.clone(), values }).collect()
}

/// Why a baseline that exists does not apply.
fn mismatches(manifest: &Manifest, criteria: &Criteria) -> Vec<String> {
    let Some(baseline) = &criteria.baseline else { return Vec::new() };
    if comparable(manifest, criteria).is_none() {
        return vec![
            "Of this run and the baseline only one is simulated, so they are not comparable."
                .to_owned(),
        ];
    }
    let mismatch = |info: &CellInfo| {
        let changes =
            differences::of_workload(&baseline.cells.get(&info.id)?.workload, &info.workload);
        (!changes.is_empty()).then(|| {
            format!("`{}` is not comparable with the baseline: {}.", info.id, changes.join(", "))
        })
    };
    manifest.cells.iter().filter_map(mismatch).collect()
}

fn baseline_info(baseline: &Baseline, manifest: &Manifest) -> BaselineInfo {
    let newest = baseline.newest_run();
    BaselineInfo {
        version: baseline.version.to_string(),
        hardware: baseline.hardware.clone(),
        commit: newest.and_then(|run| run.commit.clone()),
        age_days: newest
            .map_or(0, |run| (manifest.started.duration_since(run.date).as_hours() / 24).max(0)),
        runs: baseline.runs.len(),
    }
}

fn server_info(manifest: &Manifest) -> ServerInfo {
    let starts = manifest.starts.iter().filter(|start| !start.base);
    let sample = |figure: fn(&crate::record::Start) -> Option<f64>| {
        Sample::new(starts.clone().filter_map(figure))
    };
    ServerInfo {
        starts: manifest.starts.len(),
        startup_s: sample(|start| start.startup_s).map(|sample| sample.median()),
        loaded_gpu_memory_mb: sample(|start| start.loaded_gpu_memory_mb).map(|s| s.median()),
        loaded_host_memory_mb: sample(|start| start.loaded_host_memory_mb).map(|s| s.median()),
        peak_gpu_memory_mb: sample(|start| start.peak_gpu_memory_mb).map(|sample| sample.max()),
        peak_host_memory_mb: sample(|start| start.peak_host_memory_mb).map(|sample| sample.max()),
    }
}

fn cell_report(
    outcome: CellOutcome,
    (evidence, info): (&CellEvidence, &CellInfo),
    manifest: &Manifest,
    criteria: &Criteria,
) -> CellReport {
    let flags = [
        flag("--case", Some(&outcome.id)),
        criteria.server_flags.clone(),
        criteria.judging_flags.clone(),
    ];
    let reproduce = criteria.command("", &manifest.suite, &[&flags.concat()]);
    let references = criteria.references.get(&outcome.id).map_or(&[][..], Vec::as_slice);
    CellReport {
        explanation: explain::explanation(&outcome, evidence, references, manifest.simulated),
        audio_format: info.audio_format,
        reproduce: (manifest.kind != RunKind::Imported).then_some(reproduce),
        outcome,
    }
}
