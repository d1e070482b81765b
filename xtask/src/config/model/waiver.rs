//! A waiver: a known slowdown or missed objective, let through up to a bound and until a date.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::config::{Objective, Policy, Role};
use crate::metrics;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    pub cell: String,
    pub metric: String,
    pub bound: Bound,
    /// `None` is any.
    pub hardware: Option<String>,
    pub owner: String,
    pub reason: String,
    /// Its last day, in UTC.
    pub expires: Date,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bound {
    /// In place of the metric's tolerance.
    Tolerance(f64),
    /// In place of its objective.
    Objective(Objective),
}

impl Waiver {
    pub fn is_in_force(&self, today: Date) -> bool {
        today <= self.expires
    }

    /// Sound cannot start before its first packet, so accepting the one accepts as much of the other.
    pub fn covers(&self, metric: &str) -> bool {
        metric == self.metric || metrics::forerunner(metric) == Some(&self.metric)
    }

    /// Puts the bound in the place of the limit that it waives.
    pub fn relax(&self, policy: &mut Policy) {
        match &self.bound {
            Bound::Tolerance(bound) => {
                for rule in policy.rules.iter_mut().filter(|rule| self.covers(&rule.metric.name)) {
                    if let Role::Blocking { tolerance } = &mut rule.role {
                        *tolerance = tolerance.max(*bound);
                    }
                }
            }
            Bound::Objective(bound) => {
                let waived = policy.objectives.iter_mut().filter(|o| o.metric == bound.metric);
                waived.for_each(|objective| *objective = bound.clone());
            }
        }
    }
}
