//! What the reader of a report should do next.

use super::criteria::Criteria;
use super::project::flag;
use crate::config::Role;
use crate::record::{Manifest, Progress, RunKind};
use crate::report::{NextStep, Report, name};
use crate::verdict::{Status, Verdict};

pub fn next_step(report: &Report, manifest: &Manifest, criteria: &Criteria) -> Option<NextStep> {
    let step = |text: &str, command| Some(NextStep { text: text.to_owned(), command });
    let reproduce = report.troubled_cells().first().and_then(|cell| cell.reproduce.clone());
    let record = Some(record_command(manifest, criteria));
    let findings = || report.cells.iter().flat_map(|cell| &cell.outcome.findings);
    let has = |status| {
        findings().any(|finding| finding.status == status && finding.role != Role::Informs)
    };
    match report.verdict {
        Verdict::Error => step(
            "This says nothing about the change's speed. Fix the cause, or retry the job.",
            None,
        ),
        Verdict::Failed if !report.faults.is_empty() => step(
            "Give `check` each shard of one commit exactly once; run again any that is missing.",
            None,
        ),
        Verdict::Failed => {
            step("Fix what failed; a failing server's speed means nothing.", reproduce)
        }
        Verdict::Regressed
            if criteria.judging_flags.iter().any(|flag| flag == "--baseline-ref") =>
        {
            step(
                "Fix the slowdown. A new baseline or a waiver accepts it only once it is on the base branch.",
                reproduce,
            )
        }
        Verdict::Regressed if manifest.kind == RunKind::Imported => step(
            "Fix the slowdown, or accept it with `baseline update --replace` and these results.",
            None,
        ),
        Verdict::Regressed => step(
            &format!(
                "Fix the slowdown, or accept it in this change with {}. To see it again:",
                name(&record_command(manifest, criteria))
            ),
            reproduce,
        ),
        Verdict::Inconclusive if manifest.progress == Progress::OutOfBudget => {
            step("The time budget ran out first. Run again with a larger `--budget`.", None)
        }
        Verdict::Inconclusive
            if manifest.kind == RunKind::Imported
                && report.cells.iter().any(|cell| cell.outcome.measurements == 0) =>
        {
            step(
                "The baseline has cells that these results lack. Give their files too, or if they are gone for good, start a new baseline with `--version`.",
                None,
            )
        }
        Verdict::Inconclusive if has(Status::Moved) => step(
            "The amount of output changed, so speeds are not comparable. If that is intended, record a new baseline.",
            record,
        ),
        Verdict::Inconclusive if manifest.kind == RunKind::Imported => step(
            "One pass cannot settle this. Run the benchmark again, and check that result.",
            None,
        ),
        Verdict::Inconclusive if manifest.base.is_some() => {
            step("More `requests` in these cells, or a quieter runner, would settle it.", reproduce)
        }
        Verdict::Inconclusive => {
            step("Measure these cells again, best with `--against` the base commit.", reproduce)
        }
        Verdict::NoBaseline => step("Record a baseline on this hardware, and commit it.", record),
        Verdict::Pass if has(Status::BaseSlowToo) => step(
            "This change is not the cause, but the base is slower than the baseline. Check the runner, or find the commit with `bisect`.",
            None,
        ),
        Verdict::Pass if has(Status::Improved) => {
            step("Update the baseline, so that the gain is protected.", record)
        }
        Verdict::Pass => None,
    }
}

pub fn on_baseline_age(report: &Report, criteria: &Criteria) -> Option<String> {
    let (age, limit) = (report.baseline.as_ref()?.age_days, criteria.max_baseline_age_days);
    (age.unsigned_abs() > limit).then(|| {
        format!("The baseline is {age} days old, past the limit of {limit} (`max_baseline_age`); record it again.")
    })
}

fn record_command(manifest: &Manifest, criteria: &Criteria) -> String {
    match manifest.kind {
        RunKind::Imported => criteria.command("baseline update RESULTS", &manifest.suite, &[]),
        _ => criteria.command(
            "baseline record",
            &manifest.suite,
            &[&criteria.server_flags, &flag("--runs", Some(super::record::DEFAULT_RUNS))],
        ),
    }
}
