//! A waiver: a known slowdown or missed objective, let through up to a bound and until a date.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::config::{Objective, Policy, Role, Rule};
use crate::metrics::{self, Direction, Metric};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    /// A cell, or the case that has `cells`.
    pub cell: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cells: Vec<String>,
    /// A name, or [`Self::EVERY_COST`].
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
    /// As its `metric`: every time, speed and amount of memory, and nothing that says whether the
    /// output is right.
    pub const EVERY_COST: &str = "*";

    pub fn is_in_force(&self, today: Date) -> bool {
        today <= self.expires
    }

    pub fn is_for_every_cost(&self) -> bool {
        self.metric == Self::EVERY_COST
    }

    pub fn cell_ids(&self) -> &[String] {
        if self.cells.is_empty() { std::slice::from_ref(&self.cell) } else { &self.cells }
    }

    /// The metrics whose limit its bound replaces in a cell. Of `all` the cell's waivers, a narrower
    /// one keeps its own metrics, so that a broad one cannot loosen it.
    pub fn covered(&self, policy: &Policy, all: &[&Self]) -> Vec<String> {
        let prevails = |other: &&&Self| {
            other.breadth() < self.breadth() && other.is_of_objective() == self.is_of_objective()
        };
        let taken: Vec<String> =
            all.iter().filter(prevails).flat_map(|other| other.reach(policy, all)).collect();
        self.reach(policy, all).into_iter().filter(|name| !taken.contains(name)).collect()
    }

    /// Puts the bound in the place of the limits that it waives, and names the tolerances replaced.
    pub fn relax(&self, policy: &mut Policy, covered: &[String]) -> Vec<String> {
        let is_covered = |metric: &Metric| covered.contains(&metric.name);
        match &self.bound {
            Bound::Tolerance(bound) => {
                let rules = policy.rules.iter_mut().filter(|rule| is_covered(&rule.metric));
                rules.filter_map(|rule| self.widen(rule, *bound)).collect()
            }
            Bound::Objective(bound) => {
                let waived = policy.objectives.iter_mut().filter(|it| is_covered(&it.metric));
                waived.for_each(|objective| *objective = bound.clone());
                Vec::new()
            }
        }
    }

    fn widen(&self, rule: &mut Rule, bound: f64) -> Option<String> {
        let Role::Blocking { tolerance } = &mut rule.role else { return None };
        // One bound for all is a slowdown, and so is one that as a fall would let anything pass.
        let is_slowdown = self.is_for_every_cost() || bound >= 1.0;
        let is_fall = is_slowdown && rule.metric.better == Direction::Higher;
        let bound = if is_fall { bound / (1.0 + bound) } else { bound };
        let is_idle = bound <= *tolerance;
        *tolerance = tolerance.max(bound);
        (!is_idle).then(|| rule.metric.name.clone())
    }

    /// What it would cover if no narrower waiver did.
    fn reach(&self, policy: &Policy, all: &[&Self]) -> Vec<String> {
        if self.is_of_objective() {
            return vec![self.metric.clone()];
        }
        let is_meant = |rule: &&Rule| match self.is_for_every_cost() {
            true => metrics::is_cost(policy.source_of(&rule.metric.name)),
            false => rule.metric.name == self.metric || self.leads(rule, policy, all),
        };
        let blocking = policy.rules.iter().filter(|rule| rule.role.can_block());
        blocking.filter(is_meant).map(|rule| rule.metric.name.clone()).collect()
    }

    /// A finer metric follows its own, unless that has a tolerance or a waiver of its own.
    fn leads(&self, finer: &Rule, policy: &Policy, all: &[&Self]) -> bool {
        let own = policy.rules.iter().find(|rule| rule.metric.name == self.metric);
        metrics::forerunner(&finer.metric.name) == Some(&self.metric)
            && own.is_none_or(|own| own.role == Role::Informs || own.role == finer.role)
            && all.iter().all(|other| other.metric != finer.metric.name)
    }

    fn breadth(&self) -> (bool, bool) {
        (self.is_for_every_cost(), !self.cells.is_empty())
    }

    fn is_of_objective(&self) -> bool {
        matches!(self.bound, Bound::Objective(_))
    }
}
