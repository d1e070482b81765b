//! A judged run, as the report that every renderer reads.

use std::collections::BTreeSet;

use super::{ReadyRun, explain, machine, notes};
use crate::baseline::Baseline;
use crate::config::Policy;
use crate::record::{CellInfo, Departure, Manifest, Progress, Purpose};
use crate::report::{BaseInfo, BaselineInfo, CellReport, Report, ServerInfo, Unsettled};
use crate::runs::differences;
use crate::stats::Sample;
use crate::verdict::{self, CellEvidence, CellOutcome, Confirmation, Status, Verdict};

impl ReadyRun {
    pub fn report(&self) -> Report {
        let Self { manifest, criteria, .. } = self;
        let mut outcome = self.outcome();
        let waivers = self.account_for_waivers(&mut outcome);
        let error = match &manifest.progress {
            Progress::Running => {
                Some("the run did not finish: the gate was killed, or is still running".to_owned())
            }
            Progress::Error { message } => Some(message.clone()),
            Progress::Finished | Progress::OutOfBudget => None,
        };
        let baseline = criteria.baseline.as_ref();
        let reference =
            manifest.base.as_ref().map(|base| &base.setup).or(baseline.map(|it| &it.setup));
        // After an error, the cells never reached would only bury it.
        let cells = outcome.cells.into_iter().zip(self.evidence.cells.iter().zip(&manifest.cells));
        let cells = cells.filter(|(cell, _)| error.is_none() || cell.measurements > 0);
        let verdict = overall(manifest, outcome.verdict);
        let claim =
            (verdict == Verdict::Pass).then(|| self.procedure.claim(&self.evidence)).flatten();
        let mut report = Report {
            verdict,
            ruled_out: claim.map(|claim| claim.ruled_out),
            unresolved_tolerance: claim.and_then(|claim| claim.unresolved_tolerance),
            faults: manifest.faults.clone(),
            shard: manifest.shard.as_ref().map(|shard| format!("{}/{}", shard.index, shard.count)),
            waivers,
            departures: manifest.departures.clone(),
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
            base: manifest.base.as_ref().map(|base| BaseInfo {
                revision: base.revision.clone(),
                commit: base.commit.clone(),
                comparison: manifest.procedure,
                cells: Some(cells_with_base(manifest)),
            }),
            server: server_info(manifest),
            setup_changes: reference
                .map_or(Vec::new(), |old| differences::of_setup(old, &manifest.setup)),
            stage_config_diff: reference
                .and_then(|old| differences::of_stage_config(old, &manifest.setup)),
            notes: self.notes(if error.is_none() { outcome.notes } else { Vec::new() }),
            cells: cells
                .map(|(cell, (evidence, info))| {
                    self.cell_report(cell, evidence, info, outcome.verdict)
                })
                .collect(),
            profile: manifest.profile.clone(),
            error,
        };
        report.notes.extend(notes::on_baseline_age(&report, criteria));
        report.next_step = self.advise(&report);
        report
    }

    fn why_unsettled(
        &self,
        cell: &CellOutcome,
        evidence: &CellEvidence,
        of_run: Verdict,
    ) -> Option<Unsettled> {
        cell.findings.iter().find(|finding| finding.status == Status::Suspect)?;
        let could_repeat = self.evidence.means != Confirmation::SinglePass;
        let reasons = [
            (evidence.distortion().is_some(), Unsettled::ClientBehind),
            (
                could_repeat
                    && (of_run == Verdict::Regressed || cell.verdict > Verdict::Inconclusive),
                Unsettled::AlreadyBlocked,
            ),
            (self.manifest.progress == Progress::OutOfBudget, Unsettled::OutOfBudget),
            (cell.measurements <= 1, Unsettled::MeasuredOnce),
            (cell.requests < verdict::FEW_REQUESTS, Unsettled::FewRequests),
        ];
        Some(reasons.into_iter().find(|(holds, _)| *holds).map_or(Unsettled::Noisy, |(_, why)| why))
    }

    fn notes(&self, of_decision: Vec<String>) -> Vec<String> {
        let Self { manifest, criteria, .. } = self;
        // The report's heading tells of uncommitted changes.
        let departures = manifest.departures.iter().filter(|it| **it != Departure::Uncommitted);
        let mut notes: Vec<String> =
            departures.map(|it| crate::report::departure(*it).to_owned()).collect();
        notes.extend([&criteria.notes, &manifest.warnings].into_iter().flatten().cloned());
        notes.extend(of_decision);
        notes.extend(BTreeSet::from_iter(criteria.policies.values().flat_map(Policy::idle_limits)));
        notes.extend(notes::on_client_slack(manifest));
        notes.extend(machine::notes(manifest));
        notes
    }

    fn cell_report(
        &self,
        outcome: CellOutcome,
        evidence: &CellEvidence,
        info: &CellInfo,
        of_run: Verdict,
    ) -> CellReport {
        let published = self.criteria.references.get(&outcome.id).map_or(&[][..], Vec::as_slice);
        CellReport {
            explanation: explain::explanation(
                &outcome,
                evidence,
                published,
                self.manifest.simulated,
            ),
            unsettled: self.why_unsettled(&outcome, evidence, of_run),
            audio_format: info.audio_format,
            protocol: info.protocol,
            reproduce: self.reproduce_command(&outcome.id),
            outcome,
        }
    }
}

fn overall(manifest: &Manifest, of_cells: Verdict) -> Verdict {
    if manifest.progress.is_error() {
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

fn cells_with_base(manifest: &Manifest) -> usize {
    let of_base = manifest.measurements.iter().filter(|taken| taken.purpose == Purpose::Base);
    BTreeSet::from_iter(of_base.map(|taken| &taken.cell)).len()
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
