//! Choosing what the reader of a report should do next, and the commands to do it with.

use super::ReadyRun;
use crate::baseline;
use crate::config::Role;
use crate::metrics::{self, Aspect};
use crate::project::{command_line, flag};
use crate::record::{Method, Progress, RunKind};
use crate::report::{Advice, NextStep, Report, is_slowdown};
use crate::runs::Criteria;
use crate::verdict::{Finding, Status, Verdict, has_capped_reference};

impl ReadyRun {
    pub(super) fn advise(&self, report: &Report) -> Option<NextStep> {
        use Advice::*;
        let advice = self.choose_advice(report)?;
        let record = self.record_command();
        let command = match advice {
            FixFailures | FixOrAcceptOnBase | FixOrRecord | FixOrWaive | SendMoreRequests
            | CompareWithBase => {
                report.troubled_cells().first().and_then(|cell| cell.reproduce.clone())
            }
            RecordNewOutput | Listen | RecordBaseline | ProtectGain => Some(record.clone()),
            Retry | GiveEachShard | FixOrUpdate | RaiseBudget | GiveMissingFiles
            | BenchmarkAgain | CheckRunner | AddRuns | AddRunsOrInterleave | Interleave
            | LowerMustDetect | RaiseRange => None,
        };
        Some(NextStep {
            advice: Some(advice),
            text: advice.text(is_slowdown(report), &record),
            command,
        })
    }

    /// The command that measures one cell alone.
    pub(super) fn reproduce_command(&self, cell: &str) -> Option<String> {
        let Criteria { server_flags, judging_flags, .. } = &self.criteria;
        let flags = [&flag("--case", Some(cell))[..], server_flags, judging_flags].concat();
        self.can_be_measured_again().then(|| self.command("", &flags))
    }

    fn choose_advice(&self, report: &Report) -> Option<Advice> {
        let findings = || report.cells.iter().flat_map(|cell| &cell.outcome.findings);
        let has =
            |status| findings().any(|found| found.status == status && found.role != Role::Informs);
        let is_ours = self.can_be_measured_again();
        let lacks_cells = report.cells.iter().any(|cell| cell.outcome.measurements == 0);
        let is_capped =
            report.cells.iter().any(|cell| has_capped_reference(&cell.outcome.findings));
        Some(match report.verdict {
            Verdict::Failed if !report.faults.is_empty() => Advice::GiveEachShard,
            Verdict::Regressed if self.manifest.base.is_some() => Advice::FixOrWaive,
            Verdict::Regressed if !self.criteria.is_from_revision && is_ours => Advice::FixOrRecord,
            Verdict::Regressed if !self.criteria.is_from_revision => Advice::FixOrUpdate,
            Verdict::Inconclusive if self.manifest.progress == Progress::OutOfBudget => {
                Advice::RaiseBudget
            }
            Verdict::Inconclusive if !is_ours && lacks_cells => Advice::GiveMissingFiles,
            Verdict::Inconclusive if findings().any(sounds_different) => Advice::Listen,
            Verdict::Inconclusive if has(Status::Moved) => Advice::RecordNewOutput,
            Verdict::Inconclusive if is_capped => Advice::RaiseRange,
            Verdict::Inconclusive if !is_ours => Advice::BenchmarkAgain,
            Verdict::Inconclusive if self.manifest.base.is_some() => Advice::SendMoreRequests,
            Verdict::Pass if has(Status::BaseSlowToo) => Advice::CheckRunner,
            Verdict::Pass if has(Status::Improved) && report.baseline.is_some() => {
                Advice::ProtectGain
            }
            Verdict::Pass if report.unresolved_tolerance.is_some() => match self.manifest.base {
                _ if !is_ours => Advice::AddRuns,
                Some(_) if self.manifest.procedure == Method::Interleave => Advice::LowerMustDetect,
                Some(_) => Advice::Interleave,
                None => Advice::AddRunsOrInterleave,
            },
            verdict => Advice::for_verdict(verdict)?,
        })
    }

    fn record_command(&self) -> String {
        let flags =
            [self.criteria.server_flags.clone(), flag("--runs", Some(baseline::DEFAULT_RUNS))];
        match self.can_be_measured_again() {
            true => self.command("baseline record", &flags.concat()),
            false => self.command("baseline update RESULTS", &[]),
        }
    }

    fn can_be_measured_again(&self) -> bool {
        self.manifest.kind != RunKind::Imported
    }

    fn command(&self, verb: &str, flags: &[String]) -> String {
        command_line(
            &self.criteria.program,
            &self.criteria.global_flags,
            verb,
            &self.manifest.suite,
            flags,
        )
    }
}

fn sounds_different(finding: &Finding) -> bool {
    finding.status == Status::Moved && metrics::aspect_of(&finding.metric.name) == Aspect::Character
}
