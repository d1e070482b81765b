//! What a decision rests on, and what it may ask for.

use std::borrow::Cow;

use crate::config::Policy;
use crate::record::{Measurement, Purpose, Values};

#[derive(Debug, Clone)]
pub struct Evidence {
    /// The means of confirming a suspect.
    pub means: Confirmation,
    pub cells: Vec<CellEvidence>,
}

/// What can be done about a suspect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Confirmation {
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

impl Evidence {
    /// With each cell that `replace` has a stand-in for replaced. Usually there is none.
    pub(super) fn replacing(
        &self,
        replace: impl Fn(&CellEvidence) -> Option<CellEvidence>,
    ) -> Cow<'_, Self> {
        let mut evidence = Cow::Borrowed(self);
        for (index, cell) in self.cells.iter().enumerate() {
            if let Some(stand_in) = replace(cell) {
                evidence.to_mut().cells[index] = stand_in;
            }
        }
        evidence
    }
}

impl CellEvidence {
    pub(crate) fn taken_for(&self, purpose: Purpose) -> impl Iterator<Item = &Measurement> {
        self.measurements.iter().filter(move |measurement| measurement.purpose == purpose)
    }

    /// How the load generator spoilt one of the measurements, if it did.
    pub(crate) fn distortion(&self) -> Option<&str> {
        self.measurements.iter().find_map(|measurement| measurement.distortion.as_deref())
    }

    /// Without its one distorted measurement, and the other half of that round, so that they are
    /// taken again. A second is no accident: then nothing is set aside, and the cell stays in doubt.
    pub(super) fn without_accident(&self) -> Option<Self> {
        let mut distorted = (0..).zip(&self.measurements).filter(|(_, m)| m.distortion.is_some());
        let (at, spoilt) = distorted.next().filter(|_| distorted.next().is_none())?;
        let round = |at: usize, of: Purpose| {
            let earlier = self.measurements[..at].iter().filter(|m| m.purpose == of).count();
            matches!(of, Purpose::Base | Purpose::Candidate).then_some(earlier)
        };
        let spoilt_round = round(at, spoilt.purpose);
        let is_kept = |(index, taken): &(usize, &Measurement)| {
            *index != at && (spoilt_round.is_none() || round(*index, taken.purpose) != spoilt_round)
        };
        let (kept, aside): (Vec<_>, Vec<_>) =
            self.measurements.iter().enumerate().partition(is_kept);
        let measurements = kept.into_iter().map(|(_, taken)| taken.clone()).collect();
        let hides_no_failure = aside.iter().all(|(_, taken)| taken.failures.is_empty());
        hides_no_failure.then(|| Self { measurements, ..self.clone() })
    }

    /// Every measurement of the candidate, whatever it was taken for.
    pub(crate) fn of_candidate(&self) -> impl Iterator<Item = &Measurement> {
        self.measurements.iter().filter(|measurement| measurement.purpose != Purpose::Base)
    }
}
