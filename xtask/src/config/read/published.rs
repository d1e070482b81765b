//! A case's `reference` tables: published figures to show beside its own.

use anyhow::{Result, ensure};

use crate::config::keys::{CaseKeys, ReferenceKeys};
use crate::config::source::Source;
use crate::config::{Cell, Load, PublishedFigure, unknown};
use crate::metrics::{self, Metric};

/// Gives each of a case's cells the figures for its load.
pub fn attach(source: Source, case: &CaseKeys, cells: &mut [Cell]) -> Result<()> {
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
    fn read(&self, source: Source, cell: &Cell) -> Result<Vec<PublishedFigure>> {
        let mut figures: Vec<_> = self.figures.iter().collect();
        figures.sort_by_key(|(name, _)| name.span().start);
        let reference = |(name, value)| {
            Ok(PublishedFigure {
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
