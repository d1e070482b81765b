//! Every metric that can be gated, given an objective or reported.

use super::Direction::{self, Lower};
use super::values::Batch;
use super::wildcard;
use super::{Metric, ProbeKind, Statistic};
use crate::record::RequestRecord;

/// What a cell's requests produce, and so which metrics it can have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Outputs {
    /// Snapshots of the server's stages.
    pub stages: bool,
    pub text: bool,
    pub audio: bool,
    pub probe: Option<ProbeKind>,
    pub image: bool,
    pub video: bool,
    /// Each request is held to limits, so there is a goodput.
    pub limits: bool,
}

impl Outputs {
    pub const ALL: Self = Self {
        text: true,
        audio: true,
        image: true,
        video: true,
        limits: true,
        stages: true,
        probe: None,
    };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Needs {
    Nothing,
    Stages,
    Probe(ProbeKind),
    Text,
    Audio,
    Image,
    Video,
    ImageOrVideo,
    Limits,
}

/// A metric found by name.
#[derive(Debug, Clone)]
pub struct Entry {
    pub metric: Metric,
    pub least_samples: u32,
    definition: &'static Definition,
}

#[derive(Debug)]
pub(super) struct Definition {
    /// A `*` stands for the server's name for something, such as a stage.
    pub name: &'static str,
    unit: &'static str,
    pub better: Direction,
    floor: f64,
    needs: Needs,
    pub formula: Formula,
}

#[derive(Debug)]
pub(super) enum Formula {
    /// One number a request; the name takes a statistic as its prefix.
    EachRequest(fn(&RequestRecord) -> Option<f64>),
    /// Several numbers a request, pooled; the name takes a statistic as its prefix.
    Pooled(fn(&RequestRecord) -> Vec<f64>),
    /// As `Pooled`, for each stage apart.
    EachStage(fn(&super::stages::Stage) -> Vec<f64>),
    /// From the server's counters.
    Served(fn(&crate::record::Activity) -> super::served::Figures),
    /// One number for the cell.
    Total(fn(&Batch) -> Option<f64>),
    /// Not from the answers alone: observed on the server's process, or counted against limits.
    Observed,
    /// The server gives a constant in its place, for this reason. Configs may still name it.
    Unmeasured(&'static str),
}

use Formula::{EachRequest, Pooled};
use Needs::{Audio, Nothing, Text};

const TABLES: &[&[Definition]] = &[
    // One table for each family of metrics, in the file that holds its formulas.
    super::stages::TABLE,
    super::served::TABLE,
    super::request::TABLE,
    super::streaming::TABLE,
    super::visual::TABLE,
    super::goodput::TABLE,
    super::client::TABLE,
];

pub(super) fn definitions() -> impl Iterator<Item = &'static Definition> {
    TABLES.iter().copied().flatten()
}

pub fn look_up(name: &str) -> Option<Entry> {
    if let Some((overall, subtask)) = super::subtask::split(name) {
        return super::subtask::look_up(overall, subtask);
    }
    let named = |name: &str, series: bool| {
        definitions()
            .find(|known| wildcard::matches(known.name, name) && known.is_series() == series)
    };
    if let Some(total) = named(name, false) {
        return Some(total.entry(name, None));
    }
    let (statistic, series) = Statistic::split(name)?;
    Some(named(series, true)?.entry(name, Some(statistic)))
}

/// The usual names that a cell with these outputs can have, to suggest in place of a wrong one.
pub fn names(outputs: Outputs) -> Vec<String> {
    let spell = |definition: &Definition| {
        let names = wildcard::examples(definition.name);
        let prefixed = |name| Statistic::USUAL.map(|statistic| format!("{statistic}_{name}"));
        if definition.is_series() { names.into_iter().flat_map(prefixed).collect() } else { names }
    };
    let is_usual =
        |known: &&Definition| known.is_produced_by(outputs) && known.why_unmeasured().is_none();
    definitions().filter(is_usual).flat_map(spell).collect()
}

impl Entry {
    pub fn is_produced_by(&self, outputs: Outputs) -> bool {
        self.definition.is_produced_by(outputs)
    }

    pub fn why_unmeasured(&self) -> Option<&'static str> {
        self.definition.why_unmeasured()
    }
}

impl Needs {
    fn is_met(self, outputs: Outputs) -> bool {
        match self {
            Nothing => true,
            Self::Stages => outputs.stages,
            Self::Probe(kind) => outputs.probe == Some(kind),
            Text => outputs.text,
            Audio => outputs.audio,
            Self::Image => outputs.image,
            Self::Video => outputs.video,
            Self::ImageOrVideo => outputs.image || outputs.video,
            Self::Limits => outputs.limits,
        }
    }
}

pub(super) const fn define(
    name: &'static str,
    unit: &'static str,
    better: Direction,
    needs: Needs,
    formula: Formula,
) -> Definition {
    Definition { name, unit, better, floor: 0.0, needs, formula }
}

impl Definition {
    pub const fn floor(mut self, floor: f64) -> Self {
        self.floor = floor;
        self
    }

    pub fn is_produced_by(&self, outputs: Outputs) -> bool {
        self.needs.is_met(outputs) && super::streaming::allows(outputs, self)
    }

    fn is_series(&self) -> bool {
        matches!(self.formula, EachRequest(_) | Pooled(_)) || self.name.starts_with("stage_*")
    }

    fn why_unmeasured(&self) -> Option<&'static str> {
        if let Formula::Unmeasured(why) = self.formula { Some(why) } else { None }
    }

    fn entry(&'static self, name: &str, statistic: Option<Statistic>) -> Entry {
        // Less spread is better whichever way the metric itself points.
        let better = if statistic == Some(Statistic::Std) { Lower } else { self.better };
        let least_samples = match (statistic, &self.formula) {
            (Some(statistic), EachRequest(_)) => statistic.least_samples(),
            _ => 1,
        };
        let (name, unit) = (name.to_owned(), self.unit.to_owned());
        let metric = Metric { name, unit, better, floor: self.floor };
        Entry { metric, least_samples, definition: self }
    }
}
