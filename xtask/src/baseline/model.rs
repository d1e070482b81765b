//! A baseline file: each run's values, laid out so that its diff reads well.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use semver::Version;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::config::source::Source;
use crate::files::Stamped;
use crate::record::{Identity, Setup, Values, hide_secrets_in};
use crate::stats::Sample;

/// Stands in a list of values for a run that did not measure the metric.
const GAP: &str = "-";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub suite: String,
    pub hardware: String,
    /// The release that was measured.
    pub version: Version,
    pub simulated: bool,
    /// Why it was last changed.
    pub reason: String,
    /// As of the newest run.
    #[serde(default)]
    pub setup: Setup,
    /// Oldest first.
    #[serde(rename = "run")]
    pub runs: Vec<BaselinePass>,
    #[serde(rename = "cell")]
    pub cells: BTreeMap<String, CellRuns>,
}

/// One pass, on one server start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BaselinePass {
    pub id: String,
    pub date: Timestamp,
    pub job: String,
    pub commit: Option<String>,
    pub server_version: Option<String>,
    pub driver: Option<String>,
    /// What its run took before the first server, and what its server took outside the cells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup_s: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overhead_s: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CellRuns {
    /// Ids, in the order of each list in `values`.
    pub(super) runs: Vec<String>,
    pub workload: Identity,
    pub(super) values: BTreeMap<String, Vec<Slot>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Slot(pub Option<f64>);

impl Baseline {
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let mut baseline: Self = Source { path, text }.parse()?;
        baseline.hide_secrets();
        match baseline.check() {
            Ok(()) => Ok(baseline),
            Err(error) => {
                bail!("{}: {error}; restore the file, or record it again", path.display())
            }
        }
    }

    /// An older file may hold one, and must compare equal to a run that does not.
    pub fn hide_secrets(&mut self) {
        self.setup.hide_secrets();
        self.cells.values_mut().for_each(|cell| hide_secrets_in(&mut cell.workload));
    }

    pub fn to_toml(&self) -> Result<String> {
        Ok(toml::to_string(&Stamped::new(self))?)
    }

    pub fn newest_run(&self) -> Option<&BaselinePass> {
        self.runs.iter().max_by_key(|run| run.date)
    }

    /// Each run of a cell with its values, oldest first.
    pub fn runs_of<'a>(
        &'a self,
        cell: &'a CellRuns,
    ) -> impl Iterator<Item = (&'a BaselinePass, Values)> {
        let columns: BTreeMap<&String, usize> = cell.runs.iter().zip(0..).collect();
        self.runs.iter().filter_map(move |run| Some((run, cell.column(*columns.get(&run.id)?))))
    }

    fn check(&self) -> Result<()> {
        let known: BTreeSet<&String> = self.runs.iter().map(|run| &run.id).collect();
        for (id, cell) in &self.cells {
            for run in &cell.runs {
                ensure!(
                    known.contains(run),
                    "cell `{id}` names the run `{run}`, which has no [[run]]"
                );
            }
            for (metric, slots) in &cell.values {
                let (values, runs) = (slots.len(), cell.runs.len());
                ensure!(
                    values == runs,
                    "cell `{id}` has {values} values of `{metric}` for {runs} runs"
                );
            }
        }
        Ok(())
    }
}

impl CellRuns {
    pub fn run_count(&self) -> usize {
        self.runs.len()
    }

    pub fn sample(&self, metric: &str) -> Option<Sample> {
        Sample::new(self.values.get(metric)?.iter().filter_map(|slot| slot.0))
    }

    fn column(&self, column: usize) -> Values {
        let value =
            |(metric, slots): (&String, &Vec<Slot>)| Some((metric.clone(), slots.get(column)?.0?));
        self.values.iter().filter_map(value).collect()
    }

    pub(super) fn insert(&mut self, column: usize, run: &str, values: &Values) {
        for metric in values.keys() {
            self.values.entry(metric.clone()).or_insert_with(|| vec![Slot(None); self.runs.len()]);
        }
        for (metric, slots) in &mut self.values {
            slots.insert(column, Slot(values.get(metric).copied()));
        }
        self.runs.insert(column, run.to_owned());
    }

    pub(super) fn remove(&mut self, column: usize) {
        self.runs.remove(column);
        self.values.retain(|_, slots| {
            slots.remove(column);
            slots.iter().any(|slot| slot.0.is_some())
        });
    }
}

impl Serialize for Slot {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Some(value) => serializer.serialize_f64(value),
            None => serializer.serialize_str(GAP),
        }
    }
}

impl<'de> Deserialize<'de> for Slot {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // JSON has no NaN or infinity, so those arrive as null.
        let value = serde_json::Value::deserialize(deserializer)?;
        match value.as_f64() {
            Some(number) if number >= 0.0 => Ok(Self(Some(number))),
            None if value == GAP => Ok(Self(None)),
            _ => Err(D::Error::custom(format!(
                "a value must be finite and not negative; write \"{GAP}\" for one that was not measured"
            ))),
        }
    }
}
