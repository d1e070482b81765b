//! The unit of evidence: one cell, measured once on one server start.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::stats::median;

/// Metric name to value. What was not measured is absent.
pub type Values = BTreeMap<String, f64>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    pub cell: String,
    pub purpose: Purpose,
    /// Which of the run's server starts took it, from 1.
    pub start: u32,
    /// Requests that succeeded; the values rest on these alone.
    pub completed: u32,
    /// Anything here fails the cell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    /// What the load generator did, if the values show its own limits rather than the server's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distortion: Option<String>,
    pub values: Values,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<super::StageName>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// A pass over the whole matrix.
    #[default]
    Screen,
    /// A suspect cell, again.
    Repeat,
    /// The candidate's half of a same-machine round.
    Candidate,
    /// The base build's half of a same-machine round.
    Base,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: String,
    /// How many requests failed this way; 0 when the fault is the cell's as a whole.
    pub requests: u32,
}

/// How hard pressed the load generator was during one phase.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ClientLoad {
    /// Of one core.
    pub cpu_share: f64,
    /// How long something that happened at a random moment waited to be noticed.
    pub mean_lag_ms: f64,
    pub max_lag_ms: f64,
}

/// Adds up equal reasons, the commonest first. A reason may hold a request's id, so the rare ones
/// are counted together.
pub fn tally<'a>(failures: impl IntoIterator<Item = (&'a str, u32)>) -> Vec<Failure> {
    const MAX_REASONS: usize = 20;
    let mut counts: HashMap<&str, (usize, u32)> = HashMap::new();
    for (position, (reason, requests)) in failures.into_iter().enumerate() {
        let (_, count) = counts.entry(reason).or_insert((position, 0));
        *count = count.saturating_add(requests);
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, (first, count))| (*count == 0, Reverse(*count), *first));
    let rest = counts.split_off(counts.len().min(MAX_REASONS));
    let others = rest.iter().map(|(_, (_, count))| *count).reduce(u32::saturating_add);
    let named = counts.into_iter().map(|(reason, (_, count))| (reason, count));
    let all = named.chain(others.map(|count| ("other reasons", count)));
    all.map(|(reason, requests)| Failure { reason: reason.to_owned(), requests }).collect()
}

/// Each value's median over the runs that have it.
pub fn medians<'a>(runs: impl IntoIterator<Item = &'a Values>) -> Values {
    let mut by_name: BTreeMap<&String, Vec<f64>> = BTreeMap::new();
    for (name, value) in runs.into_iter().flatten() {
        by_name.entry(name).or_default().push(*value);
    }
    by_name.into_iter().filter_map(|(name, all)| Some((name.clone(), median(all)?))).collect()
}
