//! Which load to try next, and where the steps so far put the boundary. It sees only numbers.
//!
//! The boundary is worked out afresh from all the steps each time. So when a repeat overturns a
//! step, the search simply goes on from the bracket that is left.

use crate::config::Objective;
use crate::record::StepOutcome::{Distorted, Held, Missed};
use crate::record::{LoadStep, StepOutcome};
use crate::stats::median;

/// Bisecting ends when the load that missed is at most this many times the one that held.
const RESOLUTION: f64 = 1.05;
/// Steps that disagree within this share of a limit have found the boundary, and not an accident.
const NEAR: f64 = 0.05;

pub struct Search<'a> {
    pub low: f64,
    pub high: f64,
    /// Loads are whole numbers unless they are rates.
    pub is_rate: bool,
    pub bounds: &'a [Objective],
    pub steps: Vec<LoadStep>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Next {
    Try(f64),
    Done(Boundary),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Boundary {
    /// Not even the lowest load held.
    Below,
    Within {
        held: f64,
        missed: f64,
        capacity: f64,
    },
    /// The highest load held.
    Above,
}

/// What the steps at one load add up to.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// One step, which is enough to steer by, but not to end on.
    Once {
        holds: bool,
    },
    Confirmed {
        holds: bool,
    },
    OnTheLimit,
    Undecided,
}

impl Search<'_> {
    pub fn next(&self) -> Next {
        let loads = || self.steps.iter().map(|step| step.load);
        let with = |standing| loads().find(|load| self.standing(*load) == standing);
        if let Some(load) = with(Standing::Undecided) {
            return Next::Try(load);
        }
        if let Some(load) = with(Standing::OnTheLimit) {
            return Next::Done(Boundary::Within { held: load, missed: load, capacity: load });
        }
        let missed = loads().filter(|load| !self.holds(*load)).reduce(f64::min);
        let held = loads().filter(|load| missed.is_none_or(|it| *load < it)).reduce(f64::max);
        let is_single = |load: &f64| matches!(self.standing(*load), Standing::Once { .. });
        let unconfirmed = || missed.into_iter().chain(held).find(is_single);
        match self.untried(held, missed).or_else(unconfirmed) {
            Some(load) => Next::Try(load),
            None => Next::Done(self.boundary(held, missed)),
        }
    }

    /// Whether the load generator, and not the server, is why nothing is known of this load.
    pub fn is_beyond_client(&self, load: f64) -> bool {
        self.at(load).filter(|step| step.outcome == Distorted).count() >= 2
            && self.sound_at(load).count() < 2
    }

    /// Starting in the middle halves the doublings, and spares the low loads, which take longest.
    fn untried(&self, held: Option<f64>, missed: Option<f64>) -> Option<f64> {
        let grain = if self.is_rate { 0.0 } else { 1.0 };
        let load = match (held, missed) {
            (None, None) => (self.low * self.high).sqrt(),
            (Some(held), None) if held < self.high => 2.0 * held,
            (None, Some(missed)) if missed > self.low => missed / 2.0,
            (Some(held), Some(missed)) if missed > (held + grain).max(RESOLUTION * held) => {
                (held * missed).sqrt()
            }
            _ => return None,
        };
        Some(self.rounded(load).clamp(self.low, self.high))
    }

    /// A rate keeps three digits, which is finer than the search and fit to show.
    fn rounded(&self, load: f64) -> f64 {
        if self.is_rate { format!("{load:.2e}").parse().unwrap_or(load) } else { load.round() }
    }

    fn boundary(&self, held: Option<f64>, missed: Option<f64>) -> Boundary {
        match (held, missed) {
            (None, _) => Boundary::Below,
            (_, None) => Boundary::Above,
            (Some(held), Some(missed)) => {
                let capacity = held + (missed - held) * self.share_that_holds(held, missed);
                Boundary::Within { held, missed, capacity }
            }
        }
    }

    /// How far from `held` to `missed` the first objective reaches its limit, on a straight line.
    /// Failed requests have no slope, so they leave the boundary at the load that held.
    fn share_that_holds(&self, held: f64, missed: f64) -> f64 {
        let share = |bound: &Objective| {
            let level = |load, outcome: StepOutcome| {
                let steps = self.at(load).filter(|step| step.outcome == outcome);
                median(steps.filter_map(|step| bound.metric.valid_in(&step.values)))
            };
            let (from, to) = (level(held, Held)?, level(missed, Missed)?);
            (!bound.is_met_by(to)).then(|| (bound.limit - from) / (to - from))
        };
        self.bounds.iter().filter_map(share).reduce(f64::min).unwrap_or(0.0)
    }

    fn holds(&self, load: f64) -> bool {
        use Standing::{Confirmed, Once};
        matches!(self.standing(load), Once { holds: true } | Confirmed { holds: true })
    }

    fn standing(&self, load: f64) -> Standing {
        let steps = Vec::from_iter(self.sound_at(load));
        let held = steps.iter().filter(|step| step.outcome == Held).count();
        match (held, steps.len() - held) {
            _ if self.is_beyond_client(load) => Standing::Confirmed { holds: false },
            (2.., _) | (_, 2..) => Standing::Confirmed { holds: held >= 2 },
            (1, 0) | (0, 1) => Standing::Once { holds: held == 1 },
            (1, 1) if self.are_near_the_limit(&steps) && self.held_below(load) => {
                Standing::OnTheLimit
            }
            _ => Standing::Undecided,
        }
    }

    /// Without that, the objective may be as near its limit at every load.
    fn held_below(&self, load: f64) -> bool {
        self.steps.iter().any(|step| step.load < load && step.outcome == Held)
    }

    fn are_near_the_limit(&self, steps: &[&LoadStep]) -> bool {
        let is_close = |bound: &Objective| {
            let mut values = steps.iter().map(|step| bound.metric.valid_in(&step.values));
            // Of a share that must be reached, what counts is the part that may be missed.
            let is_share = bound.limit <= 1.0 && !bound.is_met_by(0.0);
            let scale = if is_share { 1.0 - bound.limit } else { bound.limit.abs() };
            let is_near = |value: f64| (value - bound.limit).abs() <= NEAR * scale;
            values.clone().all(|value| value.is_some_and(|value| bound.is_met_by(value)))
                || values.all(|value| value.is_some_and(is_near))
        };
        steps.iter().all(|step| matches!(step.outcome, Held | Missed))
            && self.bounds.iter().all(is_close)
    }

    fn at(&self, load: f64) -> impl Iterator<Item = &LoadStep> {
        self.steps.iter().filter(move |step| step.load == load)
    }

    fn sound_at(&self, load: f64) -> impl Iterator<Item = &LoadStep> {
        self.at(load).filter(|step| step.outcome != Distorted)
    }
}
