//! The sentences that every renderer shares. Backticks mark names; the rest is plain text.

use std::collections::BTreeSet;

use super::figures::{self, count, short_commit};
use super::{CellReport, Report, WaiverState, WaiverUse, explanation, name, rows};
use crate::config::{Bound, Role, Waiver};
use crate::metrics::Aspect;
use crate::record::{Failure, Method, RateSource};
use crate::verdict::{Basis, ObjectiveCheck, Status, Verdict};

/// The verdict's one-line explanation.
pub fn headline(report: &Report) -> String {
    let claim = report
        .ruled_out
        .filter(|_| report.verdict == Verdict::Pass)
        .map(|size| claim(report, size));
    Vec::from_iter([summary(report)].into_iter().chain(claim)).join(" ")
}

fn claim(report: &Report, ruled_out: f64) -> String {
    let findings = report.cells.iter().flat_map(|cell| &cell.outcome.findings);
    let mut gated = findings.filter(|found| found.role.can_block());
    let reference = match &report.base {
        Some(base) if gated.all(|found| found.basis == Basis::BaseBuild) => {
            name(&if base.revision == base.commit {
                short_commit(&base.commit)
            } else {
                base.revision.clone()
            })
        }
        _ => "the baseline".to_owned(),
    };
    let size = rounded_up(ruled_out);
    match report.unresolved_tolerance.map(figures::percent) {
        None => format!("No cell is {size} or more slower than {reference}."),
        Some(tolerance) => format!(
            "This only rules out that a cell is {size} or more slower than {reference}, far above the tolerance of {tolerance}."
        ),
    }
}

/// So that it claims no more than is known.
pub fn rounded_up(ruled_out: f64) -> String {
    format!("{:.0}%", (100.0 * ruled_out - 1e-9).ceil())
}

fn summary(report: &Report) -> String {
    let total = count(report.cells.len(), "cell");
    let affected =
        report.cells.iter().filter(|cell| cell.outcome.verdict == report.verdict).count();
    let notable = rows::notable(report);
    let first_with = |status| notable.iter().find(|row| row.finding.status == status);
    let example = |status| {
        first_with(status).map_or(String::new(), |row| {
            let percent = row.finding.change.map(|change| figures::delta(change.estimate));
            let change = figures::in_units(row.finding).or(percent);
            let metric = name(&row.finding.metric.name);
            format!(", led by {metric} {} in {}", change.unwrap_or_default(), name(&row.cell.id))
        })
    };
    match report.verdict {
        Verdict::Failed if !report.faults.is_empty() => {
            "The results are not one whole run.".to_owned()
        }
        Verdict::Pass if report.cells.is_empty() => "This shard had no cell to measure.".to_owned(),
        Verdict::Pass if report.waivers.iter().any(|waiver| waiver.state == WaiverState::Used) => {
            format!("Nothing blocks in {total}, but only because of a waiver.")
        }
        Verdict::Pass if first_with(Status::Improved).is_some() => {
            format!(
                "Nothing got worse in {total}, and some metrics improved{}.",
                example(Status::Improved)
            )
        }
        Verdict::Pass if first_with(Status::Worse).is_some() => {
            format!(
                "Nothing blocks in {total}, but advisory metrics got worse{}.",
                example(Status::Worse)
            )
        }
        Verdict::Pass => format!("No slowdown found in {total}."),
        Verdict::NoBaseline => format!("No comparable baseline for {affected} of {total}."),
        Verdict::Inconclusive => format!("Could not tell for {affected} of {total}."),
        Verdict::Regressed => {
            let leader = first_with(Status::Regressed).map(|row| &row.cell.id);
            let cell = report.cells.iter().find(|cell| Some(&cell.outcome.id) == leader);
            let culprit = cell.and_then(|cell| cell.explanation.culprit.as_ref());
            let stage =
                culprit.map(|found| format!(" The time is lost in {}.", name(&found.stage)));
            let (example, stage) = (example(Status::Regressed), stage.unwrap_or_default());
            let how = if is_slowdown(report) { "slower" } else { "worse" };
            format!("{affected} of {total} got {how}{example}.{stage}")
        }
        Verdict::Failed => format!("{affected} of {total} failed."),
        Verdict::Error => "Could not measure.".to_owned(),
    }
}

/// Whether what leads its regressions is a matter of speed.
pub fn is_slowdown(report: &Report) -> bool {
    let leader =
        rows::notable(report).into_iter().find(|row| row.finding.status == Status::Regressed);
    leader.is_none_or(|row| matches!(row.aspect(), Aspect::Plain | Aspect::Onset))
}

pub const SIMULATED: &str =
    "These figures come from the simulator. They say nothing about any model or GPU.";

/// What is wrong with a cell, a sentence for each thing.
pub fn problems(cell: &CellReport) -> Vec<String> {
    let outcome = &cell.outcome;
    let broken = outcome.objectives.iter().filter(|check| !check.met).map(objective);
    let mut problems: Vec<String> = outcome.failures.iter().map(failure).chain(broken).collect();
    if problems.is_empty() && !outcome.reason.is_empty() {
        problems.push(outcome.reason.clone());
    }
    problems
}

/// Where a troubled cell's time went. Failed requests are not a matter of time.
pub fn stages(cell: &CellReport) -> Vec<String> {
    if !cell.outcome.failures.is_empty() {
        return Vec::new();
    }
    explanation::culprit(cell).into_iter().chain(explanation::breakdown(cell)).collect()
}

fn failure(failure: &Failure) -> String {
    match failure.requests {
        0 => name(&failure.reason),
        requests => format!("{} failed: {}", count(requests, "request"), name(&failure.reason)),
    }
}

pub fn objective(check: &ObjectiveCheck) -> String {
    let objective = &check.objective;
    let value = check
        .value
        .map_or("not measured".to_owned(), |v| figures::value(v, &objective.metric.unit));
    let state = if check.met { "met" } else { "broken" };
    format!("objective {} {state}: {value}", name(&objective.to_string()))
}

pub fn waiver(used: &WaiverUse) -> String {
    let Waiver { cell, cells, metric, bound, owner, reason, expires, .. } = &used.waiver;
    let state = match used.state {
        WaiverState::Used => "used",
        WaiverState::Unused => "unused",
        WaiverState::Exceeded => "exceeded",
        WaiverState::Expired => "expired",
    };
    let bound = match bound {
        Bound::Tolerance(tolerance) => format!("may be {} worse", figures::percent(*tolerance)),
        Bound::Objective(limit) => format!("need only be {} {}", limit.comparison, limit.limit),
    };
    let metric = match used.waiver.is_for_every_cost() {
        true => "each speed, time and memory figure".to_owned(),
        false => name(metric),
    };
    let cell = if cells.is_empty() { name(cell) } else { format!("every cell of {}", name(cell)) };
    let owner = name(owner);
    format!(
        "Waiver {state}: {metric} in {cell} {bound} until {expires}. Owner: {owner}. Reason: {reason}"
    )
}

/// What no renderer may fold away or leave out: the run's own faults, and its waivers.
pub fn caveats(report: &Report) -> Vec<String> {
    let shard = report.shard.iter().map(|shard| only_shard(shard));
    report.faults.iter().cloned().chain(shard).chain(report.waivers.iter().map(waiver)).collect()
}

pub fn only_shard(shard: &str) -> String {
    format!("This is only shard {shard}; `check` merges them all.")
}

/// What a cell's figures rest on.
pub fn evidence(cell: &CellReport) -> String {
    let outcome = &cell.outcome;
    let mut parts = vec![match outcome.measurements {
        0 => "not measured".to_owned(),
        1 => format!("{}, measured once", count(outcome.requests, "request")),
        times => format!("{}, measured {times} times", count(outcome.requests, "request")),
    }];
    let plain = rows::of_cell(cell).filter(|row| row.aspect() == Aspect::Plain);
    let amounts = plain.map(|row| row.finding).filter(|f| f.role == Role::Amount);
    let amounts: Vec<_> =
        amounts.filter_map(|f| Some(figures::value(f.now?, &f.metric.unit))).collect();
    if !amounts.is_empty() {
        parts.push(format!("{} of output each", amounts.join(" and ")));
    }
    parts.extend(cell.audio_format.map(|format| {
        let source = match format.rate_from {
            RateSource::Response => "declared",
            RateSource::Case => "from the case",
            RateSource::Default => "assumed",
        };
        format!("{} Hz {source}", format.sample_rate)
    }));
    parts.join(", ")
}

/// What was measured, and against what, as labelled lines.
pub fn facts(report: &Report) -> Vec<(&'static str, String)> {
    let at = |commit: &Option<String>| {
        commit
            .as_deref()
            .map_or("commit unknown".to_owned(), |c| format!("commit {}", name(&short_commit(c))))
    };
    let changes = if report.dirty { " with uncommitted changes" } else { "" };
    let measured = format!(
        "{} on {}, {}{changes}",
        name(&report.model),
        name(&report.hardware),
        at(&report.commit)
    );
    let baseline = report.baseline.as_ref().map_or("none".to_owned(), |baseline| {
        let (version, hardware) = (name(&baseline.version), name(&baseline.hardware));
        let (runs, age) = (count(baseline.runs, "run"), count(baseline.age_days, "day"));
        format!("{version} on {hardware}, {}, {runs}, {age} old", at(&baseline.commit))
    });
    let mut facts = vec![("Measured", measured), ("Baseline", baseline)];
    facts.extend(report.base.as_ref().map(|base| {
        let commit = name(&short_commit(&base.commit));
        let how =
            if base.comparison == Method::Interleave { "interleaved" } else { "started in turn" };
        let extent = match base.cells {
            Some(0) => "not measured".to_owned(),
            Some(cells) => format!(
                "{how} on the same machine, in {cells} of {}",
                count(report.cells.len(), "cell")
            ),
            None => "on the same machine".to_owned(),
        };
        ("Base build", format!("{}, commit {commit}, {extent}", name(&base.revision)))
    }));
    let spoken = BTreeSet::from_iter(
        report.cells.iter().filter_map(|cell| Some(cell.protocol?.description())),
    );
    facts.extend((!spoken.is_empty()).then(|| ("Spoke", Vec::from_iter(spoken).join(" and "))));
    let server = &report.server;
    let figure =
        |label, value: Option<f64>, unit| Some(format!("{label} {}", figures::value(value?, unit)));
    let parts = [
        Some(count(server.starts, "start")),
        figure("ready in", server.startup_s, "s"),
        figure("GPU memory after load", server.loaded_gpu_memory_mb.map(f64::round), "MiB"),
        figure("peak GPU memory", server.peak_gpu_memory_mb.map(f64::round), "MiB"),
        figure("host memory after load", server.loaded_host_memory_mb, "MiB"),
        figure("peak host memory", server.peak_host_memory_mb, "MiB"),
    ];
    if server.startup_s.is_some() {
        facts.push(("Server", parts.into_iter().flatten().collect::<Vec<_>>().join(", ")));
    }
    facts
}
