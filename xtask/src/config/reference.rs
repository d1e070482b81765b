//! Published figures that a case is shown beside. They never gate.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::schema::{CaseKeys, Key};
use super::source::{Source, unknown};
use super::{Cell, Load};
use crate::metrics::{self, Metric};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reference {
    pub metric: Metric,
    pub value: f64,
    pub source: String,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReferenceKeys {
    source: Spanned<String>,
    concurrency: Key<u32>,
    rate: Key<f64>,
    figures: BTreeMap<Spanned<String>, Spanned<f64>>,
}

/// Gives each of a case's cells the figures for its load.
pub(super) fn attach(source: Source, case: &CaseKeys, cells: &mut [Cell]) -> Result<()> {
    for keys in case.reference.iter().flatten() {
        if keys.source.get_ref().trim().is_empty() {
            return Err(source.error(&keys.source, "say where the figures come from"));
        }
        if !cells.iter().any(|cell| keys.fits(cell.workload.load)) {
            return Err(source.error(
                &keys.source,
                "no cell of the case has this reference's `concurrency` and `rate`; \
                 correct them, or add that load to the case",
            ));
        }
        for cell in cells.iter_mut().filter(|cell| keys.fits(cell.workload.load)) {
            let references = keys.read(source, cell)?;
            cell.references.extend(references);
        }
    }
    Ok(())
}

impl ReferenceKeys {
    fn fits(&self, load: Load) -> bool {
        let has_rate = |wanted: f64| matches!(load, Load::Open { rate, .. } if rate == wanted);
        self.concurrency.as_ref().is_none_or(|key| load.concurrency() == Some(*key.get_ref()))
            && self.rate.as_ref().is_none_or(|key| has_rate(*key.get_ref()))
    }

    /// In the order written.
    fn read(&self, source: Source, cell: &Cell) -> Result<Vec<Reference>> {
        let mut figures: Vec<_> = self.figures.iter().collect();
        figures.sort_by_key(|(name, _)| name.span().start);
        let reference = |(name, value)| {
            Ok(Reference {
                metric: source.read(name, |name: &String| metric(name, cell))?,
                value: source.read(value, |&value: &f64| {
                    ensure!(value.is_finite(), "a figure is a number, in its metric's unit");
                    Ok(value)
                })?,
                source: self.source.get_ref().clone(),
            })
        };
        figures.into_iter().map(reference).collect()
    }
}

fn metric(name: &str, cell: &Cell) -> Result<Metric> {
    let outputs = cell.workload.outputs();
    let Some(entry) = metrics::look_up(name) else {
        let valid = metrics::names(outputs);
        anyhow::bail!(unknown("metric", name, valid.iter().map(String::as_str)));
    };
    let backend = cell.workload.backend.name();
    ensure!(entry.is_produced_by(outputs), "this `{backend}` case cannot produce `{name}`");
    Ok(entry.metric)
}

impl Cell {
    /// Every metric that must be worked out, be it judged or only shown beside a reference.
    pub fn metric_names(&self) -> Vec<&str> {
        let referred = self.references.iter().map(|reference| reference.metric.name.as_str());
        self.policy.metric_names().into_iter().chain(referred).collect()
    }
}
