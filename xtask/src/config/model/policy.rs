//! What a cell is held to.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::metrics::{self, Aspect, Metric, subtask};
use crate::record::Values;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// Each metric at most once, in the order that reports show them.
    pub rules: Vec<Rule>,
    pub objectives: Vec<Objective>,
    /// How to work out those of the metrics above that scale another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub derived: Vec<Derived>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub metric: Metric,
    pub role: Role,
}

/// A tolerance is a fraction of the reference: 0.05 lets a latency rise, or a throughput fall, by 5%.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Role {
    Blocking {
        tolerance: f64,
    },
    /// Called out when worse, but never blocks and never costs a second measurement.
    Advisory {
        tolerance: f64,
    },
    /// An amount of output: when it moves, speeds are no longer comparable.
    Amount,
    /// Only shown.
    Informs,
}

/// An absolute limit, which needs no baseline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Objective {
    pub metric: Metric,
    pub comparison: Comparison,
    pub limit: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    #[serde(rename = "<")]
    Below,
    #[serde(rename = "<=")]
    AtMost,
    #[serde(rename = ">")]
    Above,
    #[serde(rename = ">=")]
    AtLeast,
}

impl Policy {
    /// Also shows, for each subtask, the statistics that are held to a tolerance overall.
    pub fn with_subtasks(mut self, subtasks: &[String]) -> Self {
        let held = self.rules.iter().filter(|rule| rule.role.tolerance().is_some());
        let names = held.flat_map(|rule| {
            subtasks.iter().map(|subtask| subtask::join(&rule.metric.name, subtask))
        });
        let metrics = names.filter_map(|name| Some(metrics::look_up(&name)?.metric));
        let new = metrics.filter(|metric| self.rules.iter().all(|rule| rule.metric != *metric));
        let rules: Vec<Rule> = new.map(|metric| Rule { metric, role: Role::Informs }).collect();
        self.rules.extend(rules);
        self
    }

    pub(crate) fn without_scores(&self) -> Self {
        let is_kept =
            |metric: &Metric| metrics::aspect_of(self.source_of(&metric.name)) != Aspect::Score;
        let mut policy = self.clone();
        policy.rules.retain(|rule| is_kept(&rule.metric));
        policy.objectives.retain(|objective| is_kept(&objective.metric));
        policy
    }

    /// Has reports show a metric, unless it has a rule already.
    pub(crate) fn show(&mut self, metric: Metric) {
        if self.rules.iter().all(|rule| rule.metric != metric) {
            self.rules.push(Rule { metric, role: Role::Informs });
        }
    }

    /// Works out the derived metrics afresh, since stored ones may have had another scale.
    pub fn derive(&self, values: &mut Values) {
        for Derived { name, from, scale } in &self.derived {
            match values.get(from) {
                Some(value) => values.insert(name.clone(), value * scale),
                None => values.remove(name),
            };
        }
    }

    /// One value, as [`Self::derive`] would leave it.
    pub fn value_of(&self, metric: &Metric, values: &Values) -> Option<f64> {
        let derived = self.derived.iter().find(|derived| derived.name == metric.name);
        let value = derived
            .map_or(values.get(&metric.name).copied(), |it| Some(values.get(&it.from)? * it.scale));
        value.filter(|value| metric.is_valid(*value))
    }

    /// Why the limits that were set on some metrics gate nothing.
    pub fn idle_limits(&self) -> impl Iterator<Item = String> {
        let shown = self.rules.iter().filter(|rule| rule.role == Role::Informs);
        shown.filter_map(|Rule { metric: Metric { name, .. }, .. }| {
            Some(format!("A limit on `{name}` only informs: {}.", self.why_unmeasured(name)?))
        })
    }

    pub fn why_unmeasured(&self, metric: &str) -> Option<&'static str> {
        metrics::look_up(self.source_of(metric))?.why_unmeasured()
    }

    /// The metric that it is derived from, or else itself.
    pub(crate) fn source_of<'a>(&'a self, metric: &'a str) -> &'a str {
        let derived = self.derived.iter().find(|derived| derived.name == metric);
        derived.map_or(metric, |derived| &derived.from)
    }

    /// Every metric that a rule or an objective names, or that one of those is derived from.
    pub fn metric_names(&self) -> Vec<&str> {
        let ruled = self.rules.iter().map(|rule| &rule.metric);
        let bounded = self.objectives.iter().map(|objective| &objective.metric);
        let sources = self.derived.iter().map(|derived| derived.from.as_str());
        ruled.chain(bounded).map(|metric| metric.name.as_str()).chain(sources).collect()
    }
}

impl Role {
    pub(crate) fn can_block(self) -> bool {
        matches!(self, Self::Blocking { .. })
    }

    pub(crate) fn tolerance(self) -> Option<f64> {
        match self {
            Self::Blocking { tolerance } | Self::Advisory { tolerance } => Some(tolerance),
            Self::Amount | Self::Informs => None,
        }
    }
}

impl Objective {
    pub fn is_met_by(&self, value: f64) -> bool {
        match self.comparison {
            Comparison::Below => value < self.limit,
            Comparison::AtMost => value <= self.limit,
            Comparison::Above => value > self.limit,
            Comparison::AtLeast => value >= self.limit,
        }
    }
}

impl fmt::Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.metric.name, self.comparison, self.limit)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Below => "<",
            Self::AtMost => "<=",
            Self::Above => ">",
            Self::AtLeast => ">=",
        })
    }
}

/// A metric that is another times a constant.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Derived {
    pub name: String,
    pub from: String,
    pub scale: f64,
}
