//! What is wrong with a run, whatever it is compared with. Each command says which flaws it accepts.

use std::fmt;

use super::ReadyRun;
use crate::config::Policy;
use crate::project::hardware;
use crate::record::{Manifest, Measurement, Progress, Purpose, SIM};
use crate::verdict::{self, CellEvidence, Confirmation, Evidence, Verdict};

#[derive(Debug, Clone, PartialEq)]
pub enum Flaw {
    /// With what ended it.
    Unfinished(String),
    /// Its parts do not make one run.
    NotWhole(String),
    /// Simulated, under a real machine's key.
    Simulated(String),
    UnnamedHardware(String),
    Empty,
    /// Failed requests or invalid values, in any one measurement.
    Failed {
        cell: String,
        reason: String,
    },
    MissedObjective {
        cell: String,
        reason: String,
    },
    /// All of the cell's measurements are.
    Distorted {
        cell: String,
        how: String,
    },
}

impl ReadyRun {
    /// The gravest first.
    pub fn flaws(&self) -> Vec<Flaw> {
        let Manifest { progress, faults, simulated, hardware: key, measurements, .. } =
            &self.manifest;
        let unfinished = match progress {
            Progress::Finished => None,
            Progress::Running => Some("it was killed, or is still running"),
            Progress::OutOfBudget => Some("its budget ran out"),
            Progress::Error { message } => Some(message.lines().next().unwrap_or_default()),
        };
        let of_run = [
            unfinished.map(|why| Flaw::Unfinished(why.to_owned())),
            faults.first().cloned().map(Flaw::NotWhole),
            (*simulated && key != SIM).then(|| Flaw::Simulated(key.clone())),
            hardware::check_named(key).err().map(|error| Flaw::UnnamedHardware(error.to_string())),
            measurements.is_empty().then_some(Flaw::Empty),
        ];
        of_run
            .into_iter()
            .flatten()
            .chain(self.evidence.cells.iter().filter_map(flaw_of_cell))
            .collect()
    }
}

fn flaw_of_cell(evidence: &CellEvidence) -> Option<Flaw> {
    let ours = || evidence.of_candidate();
    let failure = |policy: &Policy| ours().find_map(|taken| failure_alone(taken, policy));
    let cell = evidence.id.clone();
    if let Some(missed) = failure(&evidence.policy) {
        return Some(
            match failure(&Policy { objectives: Vec::new(), ..evidence.policy.clone() }) {
                Some(reason) => Flaw::Failed { cell, reason },
                None => Flaw::MissedObjective { cell, reason: missed },
            },
        );
    }
    let how = ours().map(|taken| taken.distortion.clone()).collect::<Option<Vec<_>>>()?.pop()?;
    Some(Flaw::Distorted { cell, how })
}

/// Each measurement is judged alone, so that a later good one cannot hide a bad one.
fn failure_alone(taken: &Measurement, policy: &Policy) -> Option<String> {
    let measurements = vec![Measurement { purpose: Purpose::Screen, ..taken.clone() }];
    let cell = CellEvidence {
        id: taken.cell.clone(),
        policy: policy.clone(),
        reference: Vec::new(),
        measurements,
    };
    let outcome = verdict::judge(&Evidence { means: Confirmation::SinglePass, cells: vec![cell] });
    outcome.cells.into_iter().find(|cell| cell.verdict == Verdict::Failed).map(|cell| cell.reason)
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unfinished(why) => write!(f, "it did not finish: {why}"),
            Self::NotWhole(fault) => write!(f, "it is not one whole run. {fault}"),
            Self::Simulated(key) => write!(f, "it is simulated, and cannot stand for `{key}`"),
            Self::UnnamedHardware(why) => f.write_str(why),
            Self::Empty => f.write_str("it measured nothing"),
            Self::Failed { cell, reason } | Self::MissedObjective { cell, reason } => {
                write!(f, "`{cell}` failed: {reason}")
            }
            Self::Distorted { cell, how } => {
                write!(f, "`{cell}` is distorted: the load generator {how}")
            }
        }
    }
}
