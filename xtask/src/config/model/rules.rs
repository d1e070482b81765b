//! Tolerances and objectives: the defaults, then the suite's, then the case's.

use super::defaults::with_defaults;
use super::derived::Catalogue;
use crate::config::{DEFAULT_ROLE, Objective, Policy, Role, Rule, Shape};
use crate::metrics::{self, Metric};

/// The tolerances and objectives that a suite writes down, and a case after it.
#[derive(Debug, Clone)]
pub struct Rules {
    /// The role of a metric that is gated by default.
    pub gated: Role,
    /// A later entry beats an earlier one, and `None` takes an objective back.
    pub tolerances: Vec<(Metric, Role)>,
    pub objectives: Vec<(Metric, Option<Objective>)>,
    pub catalogue: Catalogue,
}

impl Default for Rules {
    fn default() -> Self {
        let (tolerances, objectives) = (Vec::new(), Vec::new());
        Self { gated: DEFAULT_ROLE, tolerances, objectives, catalogue: Catalogue::default() }
    }
}

impl Rules {
    /// An entry applies only where the cell can produce its metric.
    pub fn policy(&self, shape: Shape) -> Policy {
        let applies = |metric: &Metric| {
            let entry = self.catalogue.look_up(&metric.name);
            entry.is_some_and(|entry| entry.is_produced_by(shape.outputs))
        };
        let mut policy = with_defaults(shape, self.gated);
        for rule in &mut policy.rules {
            let forerunner = metrics::forerunner(&rule.metric.name);
            rule.role = forerunner.and_then(|name| self.role_of(name)).unwrap_or(rule.role);
        }
        for (metric, role) in self.tolerances.iter().filter(|(metric, _)| applies(metric)) {
            match policy.rules.iter_mut().find(|rule| rule.metric == *metric) {
                Some(rule) => rule.role = *role,
                None => policy.rules.push(Rule { metric: metric.clone(), role: *role }),
            }
        }
        for (metric, objective) in self.objectives.iter().filter(|(metric, _)| applies(metric)) {
            policy.objectives.retain(|earlier| earlier.metric != *metric);
            policy.objectives.extend(objective.clone());
        }
        self.catalogue.complete(&mut policy, shape.outputs);
        policy.rules.sort_by_key(|rule| match rule.role {
            Role::Blocking { .. } => 0,
            Role::Advisory { .. } => 1,
            Role::Amount => 2,
            Role::Informs => 3,
        });
        policy
    }

    pub fn is_unmeasured(&self, metric: &Metric) -> bool {
        self.catalogue.look_up(&metric.name).is_some_and(|entry| entry.why_unmeasured().is_some())
    }

    /// Whether this metric is given a tolerance by name.
    pub fn gates(&self, metric: &Metric) -> bool {
        self.role_of(&metric.name).is_some_and(|role| role != Role::Informs)
    }

    fn role_of(&self, name: &str) -> Option<Role> {
        self.tolerances.iter().rfind(|(named, _)| named.name == name).map(|(_, role)| *role)
    }
}
