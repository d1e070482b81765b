//! Two stored runs set against each other, with the first in the place of a baseline.

use super::evidence::{CellEvidence, ReferenceRun};
use super::finding::{self, IMPROVED_BAR};
use super::outcome::Change;
use super::series::{Series, value_at};
use super::steps::has_moved;
use super::terms::Terms;
use crate::config::{Policy, Role, Rule};
use crate::metrics::{self, Aspect};
use crate::record::{Measurement, Purpose};
use crate::stats::Estimate;

/// In standard errors. As in a verdict, little evidence is needed to withhold praise.
const HEARD_BAR: f64 = 1.0;

/// Of one metric in one cell.
#[derive(Debug, Clone, Copy)]
pub struct Difference {
    /// The typical values of the first run and of the other.
    pub values: [f64; 2],
    /// The passes that each rests on, once accidents are left out.
    pub passes: [usize; 2],
    pub change: Change,
    /// Whether it is an amount of output, and moved.
    pub has_moved: bool,
    /// Whether it is a stutter or a score with a tolerance, and looks worse.
    pub sounds_worse: bool,
    /// Of levels, so that higher is worse.
    estimate: Estimate,
    tolerance: f64,
}

impl Difference {
    /// `None` unless both have a valid value.
    pub fn between(rule: &Rule, first: &[Measurement], other: &[Measurement]) -> Option<Self> {
        let series = Series::of_rule(&evidence(first, other), rule, &Terms::default());
        let contrast = series.with_sampling(series.against_baseline()?);
        let (metric, estimate) = (&rule.metric, contrast.estimate);
        let is_heard = matches!(metrics::aspect_of(&metric.name), Aspect::Stutter | Aspect::Score);
        let is_held = rule.role.tolerance().is_some();
        let value = |level: f64| value_at(metric, level);
        Some(Self {
            values: [contrast.reference, contrast.reference + estimate.change].map(value),
            passes: [contrast.reference_runs, contrast.runs],
            change: finding::change(metric, contrast),
            has_moved: rule.role == Role::Amount && series.contrast().is_some_and(has_moved),
            sounds_worse: is_heard && is_held && series.exceeds(contrast, HEARD_BAR),
            estimate,
            tolerance: series.tolerance,
        })
    }

    /// The side of zero that the whole interval lies on, if it does.
    pub fn is_better(&self) -> Option<bool> {
        let Estimate { change, .. } = self.estimate;
        (change.abs() > self.estimate.margin()).then_some(change < 0.0)
    }

    /// One of many intervals misses zero by chance, so deciding alone takes an improvement's bar.
    fn is_plain(&self) -> bool {
        self.estimate.change.abs() > self.tolerance.max(IMPROVED_BAR * self.estimate.error)
    }
}

/// Several differences between the same two runs, taken together.
#[derive(Debug, Clone, Copy)]
pub struct Overall {
    /// The geometric mean of the ratios, each turned so that more is better, less 1.
    pub gain: Change,
    /// Whether the other run is ahead of the first or behind it, where that can be told.
    pub is_ahead: Option<bool>,
}

impl Overall {
    pub fn of(differences: &[Difference]) -> Option<Self> {
        differences.first()?;
        let mean = |part: fn(Estimate) -> f64| {
            differences.iter().map(|it| part(it.estimate)).sum::<f64>() / differences.len() as f64
        };
        // The cells of a pass share a server start, so their errors are not taken to cancel.
        let (gain, margin) = (-mean(|it| it.change), mean(Estimate::margin));
        let is_ahead = gain > 0.0;
        let on_side =
            |side: bool| differences.iter().filter(move |it| it.is_better() == Some(side));
        // A mean dilutes a setting that moves one metric far and leaves the others alone.
        let is_one_sided =
            on_side(is_ahead).any(Difference::is_plain) && on_side(!is_ahead).next().is_none();
        let [estimate, low, high] = [gain, gain - margin, gain + margin].map(f64::exp_m1);
        Some(Self {
            gain: Change { estimate, low, high },
            is_ahead: (gain.abs() > margin || is_one_sided).then_some(is_ahead),
        })
    }
}

/// A run is one job, so its passes cannot show the noise between jobs, which stays assumed.
fn evidence(first: &[Measurement], other: &[Measurement]) -> CellEvidence {
    let stored =
        |pass: &Measurement| ReferenceRun { job: String::new(), values: pass.values.clone() };
    let fresh = |pass: &Measurement| Measurement { purpose: Purpose::Repeat, ..pass.clone() };
    CellEvidence {
        id: String::new(),
        policy: Policy::default(),
        reference: first.iter().map(stored).collect(),
        measurements: other.iter().map(fresh).collect(),
    }
}
