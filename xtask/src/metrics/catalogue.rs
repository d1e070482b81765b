//! Every metric that can be gated, given an objective or reported.

use super::Direction::{Lower, Neither};
use super::definition::Definition;
use super::definition::Formula::EachRequest;
use super::{Aspect, Metric, Outputs, Statistic, wildcard};

/// A metric found by name.
#[derive(Debug, Clone)]
pub struct Entry {
    pub metric: Metric,
    pub least_samples: u32,
    definition: &'static Definition,
}

const TABLES: &[&[Definition]] = &[
    // One table for each family of metrics, in the file that holds its formulas.
    super::stages::TABLE,
    super::server::TABLE,
    super::request::TABLE,
    super::streaming::TABLE,
    super::listening::TABLE,
    super::scores::TABLE,
    super::sessions::TABLE,
    super::probes::TABLE,
    super::visual::TABLE,
    super::client::TABLE,
    super::machine::TABLE,
];

/// Metrics that are gated by default, each after the coarser one that it refines.
const REFINEMENTS: [(&str, &str); 3] = [
    ("median_audio_ttfp_ms", "median_audio_audible_ms"),
    ("mean_audio_underrun_s", "mean_audio_stutter_ms"),
    ("wer", "capped_wer"),
];

pub(super) fn definitions() -> impl Iterator<Item = &'static Definition> {
    TABLES.iter().copied().flatten()
}

pub fn look_up(name: &str) -> Option<Entry> {
    if let Some((overall, subtask)) = super::subtask::split(name) {
        return look_up_subtask(overall, subtask);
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

pub fn aspect_of(name: &str) -> Aspect {
    let stem = stem(name);
    definitions().find(|known| known.name == stem).map_or(Aspect::Plain, |known| known.aspect)
}

/// Whether it is a time, a speed or an amount of memory, and says nothing of the output's quality.
/// Shares, counts and seconds of audio do, so a new metric is no cost until it is known to be one.
pub fn is_cost(name: &str) -> bool {
    const UNITS: [&str; 6] = ["ms", "tok/s", "req/s", "img/s", "×", "MiB"];
    const OTHERS: [&str; 3] = [super::CAPACITY, "duration", "startup_s"];
    let Some(Entry { metric, .. }) = look_up(name) else { return false };
    let is_named = OTHERS.contains(&name) || stem(name).ends_with("_rtf");
    (is_named || UNITS.contains(&metric.unit.as_str()))
        && metric.better != super::Direction::Neither
        && matches!(aspect_of(name), Aspect::Plain | Aspect::Onset)
}

/// For a metric that sound results may lack, since they are older than it or were not scored: a
/// value that they have if they could have had that one.
pub fn witness(name: &str) -> Option<String> {
    let stem = stem(name);
    let is_in = |table: &[Definition]| table.iter().any(|known| known.name == stem);
    let of_listening = is_in(super::listening::TABLE).then(|| format!("mean_{stem}"));
    of_listening.or(is_in(super::scores::TABLE).then(|| stem.to_owned()))
}

/// The coarser metric whose tolerance and waivers this one shares, unless it has its own.
pub fn forerunner(name: &str) -> Option<&'static str> {
    REFINEMENTS.iter().find(|(_, finer)| *finer == name).map(|(coarser, _)| *coarser)
}

/// Without its statistic and its subtask.
fn stem(name: &str) -> &str {
    let overall = super::subtask::split(name).map_or(name, |(overall, _)| overall);
    Statistic::split(overall).map_or(overall, |(_, series)| series)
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

    /// Whether it says how well the requests of one load were served. A throughput does not: it is
    /// at its worst where the load is lightest.
    pub fn can_bound_load(&self) -> bool {
        let is_share = matches!(self.definition.name, "goodput_rate" | "audio_continuity_ok_rate");
        is_share || (self.definition.is_series() && self.definition.better != Neither)
    }

    pub fn why_unmeasured(&self) -> Option<&'static str> {
        self.definition.why_unmeasured()
    }
}

impl Metric {
    /// Whether a change from `before` is best told in percent, and not in the metric's own unit.
    pub(crate) fn suits_percent(&self, before: f64) -> bool {
        before >= self.floor && matches!(aspect_of(&self.name), Aspect::Plain | Aspect::Onset)
    }
}

impl Definition {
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

/// The metrics that only this kind of probe has.
pub fn of_probe(outputs: Outputs) -> Vec<Metric> {
    let ordinary = Outputs { probe: None, ..outputs };
    let entries = super::probes::TABLE.iter().filter_map(|definition| look_up(definition.name));
    let own = entries.filter(|e| e.is_produced_by(outputs) && !e.is_produced_by(ordinary));
    own.map(|entry| entry.metric).collect()
}

/// Subtasks share the cell's time and memory, so only figures of single requests can be split.
pub(super) fn look_up_subtask(overall: &str, subtask: &str) -> Option<Entry> {
    let is_of_requests = Statistic::split(overall).is_some() || aspect_of(overall) == Aspect::Score;
    let mut entry = look_up(overall).filter(|_| is_of_requests)?;
    entry.metric.name = super::subtask::join(overall, subtask);
    Some(entry)
}
