//! A capacity case: the range that it searches, and the objectives that bound its load.

use anyhow::{Result, ensure};
use toml::Spanned;

use super::values::{positive_axis, refuse};
use crate::config::keys::{Axis, CaseKeys};
use crate::config::source::Source;
use crate::config::{Cell, Policy, Probe, Role, Rule};
use crate::metrics::{self, CAPACITY};

/// The fewest in a step. An open loop needs more, since its queue takes time to build.
const CLOSED_REQUESTS: u32 = 20;
const OPEN_REQUESTS: u32 = 100;

const MAX_RATE: f64 = 1e6;

/// The top of the range.
pub fn high<T>(source: Source, case: &CaseKeys, kind: &Spanned<T>) -> Result<f64> {
    if let Some(rate) = &case.rate {
        let why = "would hold requests back, and that wait is in no latency; search one of the two";
        refuse(source, &case.concurrency, "concurrency", why)?;
        return source.read(rate, |Axis(rates)| top_of(rates, "rate", "[0.5, 20]"));
    }
    positive_axis(source, &case.concurrency)?;
    let Some(concurrency) = &case.concurrency else {
        let fix = "add the range to search, as `concurrency = [LOW, HIGH]` or `rate = [LOW, HIGH]`";
        return Err(source.error(kind, fix));
    };
    source.read(concurrency, |Axis(counts)| {
        top_of(&Vec::from_iter(counts.iter().copied().map(f64::from)), "concurrency", "[1, 64]")
    })
}

fn top_of(range: &[f64], key: &str, example: &str) -> Result<f64> {
    ensure!(
        matches!(range, [low, high] if low < high && *high <= MAX_RATE),
        "in a capacity case `{key}` is the range to search, the lowest load and then a higher \
         one of up to a million, such as {example}"
    );
    Ok(range[1])
}

/// Leaves the case one load, the lowest, at which it warms up.
pub fn with_defaults(source: Source, mut case: CaseKeys) -> Result<CaseKeys> {
    case.concurrency.iter_mut().for_each(|range| range.get_mut().0.truncate(1));
    case.rate.iter_mut().for_each(|range| range.get_mut().0.truncate(1));
    if case.requests.as_ref().is_some_and(|counts| counts.get_ref().0.len() > 1) {
        refuse(source, &case.requests, "requests", "is the fewest in a step; give one number")?;
    }
    let lowest = case.concurrency.as_ref().map(|range| range.get_ref().0[0]);
    let requests = lowest.map_or(OPEN_REQUESTS, |lowest| lowest.max(CLOSED_REQUESTS));
    case.requests.get_or_insert(Spanned::new(case.name.span(), Axis(vec![requests])));
    Ok(case)
}

/// Moves the objectives that bound the load out of the policy, where they would fail the cell.
pub fn bound(source: Source, case: &CaseKeys, mut cell: Cell) -> Result<Cell> {
    let (Some(kind), Some(Probe::Capacity { .. })) = (&case.kind, cell.workload.probe) else {
        return Ok(cell);
    };
    let (bounds, others) = cell.policy.objectives.iter().cloned().partition(|objective| {
        let name = cell.policy.source_of(&objective.metric.name);
        metrics::look_up(name).is_some_and(|entry| entry.can_bound_load())
    });
    (cell.workload.bounds, cell.policy.objectives) = (bounds, others);
    if cell.workload.bounds.is_empty() {
        let first = if cell.workload.outputs().audio { "audio_audible_ms" } else { "e2el_ms" };
        let fix = format!(
            "a capacity is the highest load at which an objective on the requests holds; add one, \
             such as `objective = {{ p95_{first} = \"< 500\" }}`"
        );
        return Err(source.error(kind, fix));
    }
    cell.workload.bounds.iter().for_each(|bound| cell.policy.show(bound.metric.clone()));
    gate_only_capacity(case, &mut cell.policy);
    Ok(cell)
}

/// The other figures are those of whichever load held, so a suite's tolerances would take a gain
/// in capacity for a slowdown.
fn gate_only_capacity(case: &CaseKeys, policy: &mut Policy) {
    let own = Vec::from_iter(case.tolerance.iter().flatten().map(|(name, _)| name.get_ref()));
    for Rule { metric, role } in &mut policy.rules {
        if *role != Role::Amount && metric.name != CAPACITY && !own.contains(&&metric.name) {
            *role = Role::Informs;
        }
    }
}
