//! Caveats about the decision as a whole, each with its remedy.

use std::collections::BTreeSet;

use super::evidence::{CellEvidence, Confirmation, Evidence};
use super::noise::{AMPLE_RUNS, is_thin};
use super::outcome::{Basis, CellOutcome, Finding, Status, Verdict};
use crate::config::Role;
use crate::metrics::{self, Aspect};
use crate::stats::Sample;

/// A delay that is surely above this fraction is told of, though it is not gated.
const LATER: f64 = 0.1;

pub fn notes(evidence: &Evidence, cells: &[CellOutcome]) -> Vec<String> {
    let findings: Vec<&Finding> = cells.iter().flat_map(|cell| &cell.findings).collect();
    let any = |status| findings.iter().any(|finding| finding.status == status);
    let unchecked = match evidence.means {
        Confirmation::Repeats if any(Status::Regressed) => Some(
            "This regression rests on the stored baseline alone. To rule out a slow runner or an \
             earlier commit, run with `--against REV`.",
        ),
        Confirmation::Repeats if any(Status::Suspect) => Some(
            "To settle what only looks worse, compare on one machine with `--against REV`, and \
             raise `--budget` if it ran out.",
        ),
        Confirmation::BaseBuild if any(Status::Suspect) && !any(Status::Regressed) => Some(
            "To settle what only looks worse, raise `--budget` if it ran out; otherwise use more \
             requests or a quieter runner.",
        ),
        Confirmation::SinglePass if any(Status::Regressed) || any(Status::Suspect) => Some(
            "These results are a single pass, judged on the stored baseline alone. Measure the \
             cells that look worse again to rule out a bad night.",
        ),
        _ => None,
    };
    let slow_base = any(Status::BaseSlowToo).then_some(
        "The base build is just as slow here, so this change is not the cause: main was already \
         slow, or this runner is. `perf-gate bisect` finds a slow commit.",
    );
    let distorted = evidence.cells.iter().any(|cell| cell.distortion().is_some()).then_some(
        "Where the load generator fell behind, the figures show its limits and not the server's, so \
         they are not judged. Leave it a core of its own, or lower the load.",
    );
    let pooled = findings.iter().any(|finding| is_carried_by_its_cell(finding)).then_some(
        "A regressed metric whose own interval includes 0 is beyond its tolerance, and was \
         confirmed by its cell's metrics taken together.",
    );
    let fixed = [distorted, pooled, unchecked, slow_base].map(|note| note.map(String::from));
    let counted = [
        late_sound(cells),
        thin_baseline(evidence, &findings),
        fine_tolerances(&findings),
        coarse_scores(cells),
    ];
    fixed.into_iter().chain(counted).flatten().collect()
}

fn is_carried_by_its_cell(finding: &Finding) -> bool {
    finding.status == Status::Regressed
        && finding.change.is_some_and(|change| (change.low..=change.high).contains(&0.0))
}

/// A median does not show what happens to a minority of the requests.
fn late_sound(cells: &[CellOutcome]) -> Option<String> {
    const NAME: &str = "mean_audio_audible_ms";
    let later = |cell: &CellOutcome| {
        let is_gated = |found: &Finding| {
            metrics::aspect_of(&found.metric.name) == Aspect::Onset
                && found.role.can_block()
                && found.status != Status::Waived
        };
        cell.findings.iter().find(|found| is_gated(found))?;
        let mean =
            cell.findings.iter().find(|it| it.metric.name == NAME && it.role == Role::Informs)?;
        mean.change.filter(|change| change.low > LATER && cell.verdict == Verdict::Pass)
    };
    let all = cells.iter().filter_map(|cell| Some((later(cell)?.estimate, &cell.id)));
    let (change, id) = all.max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!(
        "The sound of `{id}` starts {:.0}% later on average, which its median need not show. To block \
         that, give `{NAME}` a tolerance.",
        100.0 * change
    ))
}

fn thin_baseline(evidence: &Evidence, findings: &[&Finding]) -> Option<String> {
    findings.iter().find(|finding| finding.basis == Basis::Baseline && finding.change.is_some())?;
    let size = |cell: &CellEvidence| {
        let jobs: BTreeSet<&str> = cell.reference.iter().map(|run| run.job.as_str()).collect();
        (cell.reference.len(), jobs.len())
    };
    let sizes = evidence.cells.iter().map(size);
    let has = match sizes.filter(|(runs, jobs)| *runs > 0 && is_thin(*runs, *jobs)).min()? {
        (1, _) => "only 1 run".into(),
        (runs, 1) => format!("{runs} runs, all from one job"),
        (runs, _) => format!("only {runs} runs"),
    };
    let command = match evidence.means {
        Confirmation::SinglePass => "baseline update",
        Confirmation::Repeats | Confirmation::BaseBuild => "baseline record --extend",
    };
    Some(format!(
        "The baseline has {has}, so more noise is assumed than it shows. Take it to \
         {AMPLE_RUNS} runs or more, over several jobs, with `{command}`."
    ))
}

fn fine_tolerances(findings: &[&Finding]) -> Option<String> {
    let gated: Vec<(f64, f64)> = findings
        .iter()
        .filter(|finding| finding.basis == Basis::Baseline)
        .filter(|finding| finding.reference.is_some_and(|it| finding.metric.suits_percent(it)))
        .filter_map(|finding| match finding.role {
            Role::Blocking { tolerance } => Some((tolerance, finding.detectable?)),
            _ => None,
        })
        .collect();
    // Compared as they are printed, in whole percent.
    let percent = |fraction: f64| (100.0 * fraction).round();
    let fine = gated.iter().filter(|(tolerance, least)| percent(*least) > percent(*tolerance));
    let least = Sample::new(fine.map(|(_, least)| percent(*least)))?;
    let (low, high) = (least.min(), least.max());
    let range = if low == high { format!("{low}%") } else { format!("{low}% to {high}%") };
    Some(format!(
        "For {} of {} gated metrics the tolerance is finer than the noise: a slowdown under {range} \
         may pass. More requests or more baseline runs narrow that.",
        least.sorted().len(),
        gated.len()
    ))
}

/// Of the score that leaves the most room, if that is more than its tolerance.
fn coarse_scores(cells: &[CellOutcome]) -> Option<String> {
    let room = |found: &Finding| {
        let Role::Blocking { tolerance } = found.role else { return None };
        let is_score = metrics::aspect_of(&found.metric.name) == Aspect::Score;
        let least = found
            .detectable
            .filter(|it| is_score && found.status == Status::Same && *it > 1.1 * tolerance)?;
        Some(least * (found.reference? + found.metric.floor))
    };
    let all = cells.iter().flat_map(|cell| cell.findings.iter().map(move |found| (cell, found)));
    let rooms = all.filter_map(|(cell, found)| Some((room(found)?, cell, &found.metric.name)));
    let (room, cell, name) = rooms.max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!(
        "With {} requests, `{name}` in `{}` could be {room:.2} worse and not block. More `requests` narrow that.",
        cell.requests, cell.id
    ))
}
