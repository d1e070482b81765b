//! A benchmark's loads and request counts, which upstream zips and never crosses.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use toml::Table;

use super::params::Params;
use crate::upstream::json::number;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Load {
    Concurrency(u32),
    Rate(f64),
}

#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub load: Load,
    pub requests: u32,
    /// Its position in its sweep and that sweep's length, by which listed figures are found.
    pub index: usize,
    pub of: usize,
}

/// The rates, then the concurrencies. Without either, `default_requests` all leave at once, or
/// `default_concurrency` at a time.
pub fn steps(
    params: &mut Params,
    default_requests: u32,
    default_concurrency: Option<u32>,
) -> Result<Vec<Step>> {
    let counts = list(params, "num_prompts", count)?.unwrap_or(vec![default_requests]);
    let rates = list(params, "request_rate", |value| number(value).filter(|rate| *rate > 0.0))?;
    let concurrencies = list(params, "max_concurrency", count)?;
    // An infinite rate alone is no limit, and beside a concurrency it is only the default.
    let rates = rates.filter(|rates| rates.iter().any(|rate| rate.is_finite()));
    let concurrencies =
        concurrencies.or(default_concurrency.filter(|_| rates.is_none()).map(|n| vec![n]));
    let rates = rates.or(concurrencies.is_none().then(|| vec![f64::INFINITY]));
    let mut steps = Vec::new();
    if let Some(rates) = rates {
        let load = |rate: f64, requests| match rate.is_finite() {
            true => Load::Rate(rate),
            false => Load::Concurrency(requests),
        };
        steps.extend(zip("request_rate", &rates, &counts, load)?);
    }
    if let Some(limits) = concurrencies {
        steps.extend(zip("max_concurrency", &limits, &counts, |n, _| Load::Concurrency(n))?);
    }
    Ok(steps)
}

fn zip<T: Copy>(
    key: &str,
    loads: &[T],
    counts: &[u32],
    load: impl Fn(T, u32) -> Load,
) -> Result<Vec<Step>> {
    let (given, of) = ([loads.len(), counts.len()], loads.len().max(counts.len()));
    ensure!(
        given.iter().all(|length| [1, of].contains(length)),
        "`{key}` has {} values and `num_prompts` {}; they pair up, so give as many of each, or one",
        given[0],
        given[1]
    );
    let step = |index: usize| {
        let requests = counts[index % counts.len()];
        Step { load: load(loads[index % loads.len()], requests), requests, index, of }
    };
    Ok((0..of).map(step).collect())
}

fn list<T>(
    params: &mut Params,
    key: &str,
    read: fn(&Value) -> Option<T>,
) -> Result<Option<Vec<T>>> {
    let Some(value) = params.take(key) else { return Ok(None) };
    let values = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
    let values = values.iter().map(read).collect::<Option<Vec<T>>>().filter(|all| !all.is_empty());
    values
        .map(Some)
        .with_context(|| format!("`{key}` must be a number above 0, or an array of them"))
}

fn count(value: &Value) -> Option<u32> {
    let is_count = |number: &f64| number.fract() == 0.0 && (1.0..=1e9).contains(number);
    number(value).filter(is_count).map(|number| number as u32)
}

/// The keys of a case for steps that are all rates or all concurrencies.
pub fn keys(steps: &[Step]) -> Table {
    let axis = |mut values: Vec<toml::Value>| match values.iter().all(|value| *value == values[0]) {
        true => values.swap_remove(0),
        false => values.into(),
    };
    let loads = axis(steps.iter().map(|step| step.load.entry().1).collect());
    let requests = axis(steps.iter().map(|step| step.requests.into()).collect());
    Table::from_iter([(steps[0].load.entry().0, loads), ("requests".to_owned(), requests)])
}

impl Load {
    /// Its key in a case, and its value.
    pub fn entry(self) -> (String, toml::Value) {
        match self {
            Self::Concurrency(concurrency) => ("concurrency".to_owned(), concurrency.into()),
            Self::Rate(rate) => ("rate".to_owned(), rate.into()),
        }
    }

    pub fn number(self) -> f64 {
        match self {
            Self::Concurrency(concurrency) => concurrency.into(),
            Self::Rate(rate) => rate,
        }
    }

    pub fn is_rate(self) -> bool {
        matches!(self, Self::Rate(_))
    }
}
