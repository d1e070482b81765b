//! What a decision rests on, and what it may ask for.

use crate::config::Policy;
use crate::record::{Measurement, Purpose, Values};

#[derive(Debug, Clone)]
pub struct Evidence {
    pub means: Means,
    pub cells: Vec<CellEvidence>,
}

/// What can be done about a suspect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Means {
    /// Nothing: the results are one stored pass.
    SinglePass,
    /// It can be measured again.
    Repeats,
    /// It can be measured again, and against the base build on the same machine.
    BaseBuild,
}

#[derive(Debug, Clone)]
pub struct CellEvidence {
    pub id: String,
    pub policy: Policy,
    /// The baseline's runs of this cell, oldest first; empty when nothing is comparable.
    pub reference: Vec<ReferenceRun>,
    /// In the order taken. The n-th `Base` and the n-th `Candidate` make round n.
    pub measurements: Vec<Measurement>,
}

#[derive(Debug, Clone)]
pub struct ReferenceRun {
    /// Runs of one job shared a machine and an hour, so they understate the noise.
    pub job: String,
    pub values: Values,
}

/// Each step takes fresh servers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Screen {
        cells: Vec<String>,
    },
    Repeat {
        cells: Vec<String>,
    },
    /// One round: both builds, one after the other, on the same prompts.
    Compare {
        cells: Vec<String>,
        base_first: bool,
    },
}

impl CellEvidence {
    pub(super) fn taken_for(&self, purpose: Purpose) -> impl Iterator<Item = &Measurement> {
        self.measurements.iter().filter(move |measurement| measurement.purpose == purpose)
    }

    /// Every measurement of the candidate, whatever it was taken for.
    pub(super) fn of_candidate(&self) -> impl Iterator<Item = &Measurement> {
        self.measurements.iter().filter(|measurement| measurement.purpose != Purpose::Base)
    }
}
