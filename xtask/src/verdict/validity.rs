//! What fails a cell whatever the baseline says: failed requests, invalid values, broken objectives.

use super::evidence::{CellEvidence, Confirmation};
use super::outcome::ObjectiveCheck;
use crate::config::Objective;
use crate::metrics::Metric;
use crate::record::{Failure, Measurement, Purpose, tally};
use crate::stats::median;

/// An objective missed by less than this fraction of its limit may have been missed by chance.
const NARROW_MISS: f64 = 0.25;
/// Two measurements that agree settle a narrow miss, and a third breaks a tie.
const MAX_MEASUREMENTS: usize = 3;

/// Why the candidate's measurements cannot be trusted, if they cannot.
pub fn candidate_fault(cell: &CellEvidence) -> Option<String> {
    cell.of_candidate().find_map(|measurement| fault(cell, measurement))
}

pub fn base_fault(cell: &CellEvidence) -> Option<String> {
    cell.taken_for(Purpose::Base).find_map(|measurement| fault(cell, measurement))
}

fn fault(cell: &CellEvidence, measurement: &Measurement) -> Option<String> {
    if let Some(first) = measurement.failures.first() {
        let counts = measurement.failures.iter().map(|failure| failure.requests);
        let failed = counts.fold(0, u32::saturating_add);
        let sent = failed.saturating_add(measurement.completed);
        return Some(match failed {
            0 => first.reason.clone(),
            _ => format!("{failed} of {sent} requests failed: {}", first.reason),
        });
    }
    let mut gated = cell.policy.rules.iter().filter(|rule| rule.role.can_block());
    gated.find_map(|rule| invalid(&rule.metric, measurement))
}

fn invalid(metric: &Metric, measurement: &Measurement) -> Option<String> {
    let name = &metric.name;
    metric.valid_in(&measurement.values).is_none().then(|| match measurement.values.get(name) {
        Some(value) => format!("{name} is {value}, which is not a valid value"),
        None => format!("{name} is missing"),
    })
}

/// The candidate's failures over all its measurements, each reason once.
pub fn failures(cell: &CellEvidence) -> Vec<Failure> {
    let all = cell.of_candidate().flat_map(|measurement| &measurement.failures);
    tally(all.map(|failure| (failure.reason.as_str(), failure.requests)))
}

/// An objective, held to the median of the candidate's measurements.
pub struct ObjectiveTest {
    pub check: ObjectiveCheck,
    /// Narrowly missed, and owed another measurement.
    pub open: bool,
}

impl ObjectiveTest {
    pub fn new(objective: &Objective, cell: &CellEvidence, means: Confirmation) -> Self {
        let metric = &objective.metric;
        let valid = |taken: &Measurement| metric.valid_in(&taken.values);
        // One invalid value spoils the lot: a zero would meet any upper limit.
        let values: Vec<f64> =
            cell.of_candidate().map(valid).collect::<Option<_>>().unwrap_or_default();
        let value = median(values.iter().copied());
        let met = value.is_some_and(|value| objective.is_met_by(value));
        let misses = values.iter().filter(|value| !objective.is_met_by(**value)).count();
        let reach = NARROW_MISS * objective.limit.abs() + metric.floor;
        let narrow = values.iter().any(|value| (value - objective.limit).abs() <= reach);
        let undecided = misses == 1 && values.len() < MAX_MEASUREMENTS;
        let open = means != Confirmation::SinglePass && undecided && (narrow || values.len() > 1);
        Self { check: ObjectiveCheck { objective: objective.clone(), value, met }, open }
    }

    pub fn is_broken(&self) -> bool {
        !self.check.met && !self.open
    }

    pub fn describe(&self) -> String {
        let objective = format!("the objective {}", self.check.objective);
        match self.check.value {
            None => format!("{objective} has no valid value to check"),
            Some(_) if self.open => format!("{objective} was missed once"),
            Some(value) => format!("{objective} was missed, at {value:.3}"),
        }
    }
}
