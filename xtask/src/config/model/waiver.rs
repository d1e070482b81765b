//! A waiver: a known slowdown or missed objective, let through up to a bound and until a date.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::config::{Objective, Policy, Role, Rule};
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

    /// The blocking metrics that its bound is for: its own, and a finer one that follows that, unless
    /// this has a tolerance of its own or one of `all` the cell's waivers.
    pub fn covered(&self, policy: &Policy, all: &[&Self]) -> Vec<String> {
        let own = policy.rules.iter().find(|rule| rule.metric.name == self.metric);
        let follows = |rule: &Rule| {
            metrics::forerunner(&rule.metric.name) == Some(&self.metric)
                && own.is_none_or(|own| own.role == Role::Informs || own.role == rule.role)
                && all.iter().all(|other| other.metric != rule.metric.name)
        };
        let blocking =
            policy.rules.iter().filter(|rule| matches!(rule.role, Role::Blocking { .. }));
        let covered = blocking.filter(|rule| rule.metric.name == self.metric || follows(rule));
        covered.map(|rule| rule.metric.name.clone()).collect()
    }

    /// Puts the bound in the place of the limit that it waives.
    pub fn relax(&self, policy: &mut Policy, covered: &[String]) {
        match &self.bound {
            Bound::Tolerance(bound) => {
                for rule in
                    policy.rules.iter_mut().filter(|rule| covered.contains(&rule.metric.name))
                {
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
