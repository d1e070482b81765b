//! Derived metrics: another metric times a constant, under a name of the user's own.

use crate::config::{Derived, Policy};
use crate::metrics::{self, Entry, Outputs, Statistic};

/// The catalogue, with a suite's and a case's own metrics added.
#[derive(Debug, Clone, Default)]
pub struct Catalogue(pub Vec<Definition>);

#[derive(Debug, Clone)]
pub struct Definition {
    pub derived: Derived,
    pub unit: String,
    /// It scales a metric that each request has, so its name takes a statistic too.
    pub is_series: bool,
}

impl Catalogue {
    pub fn look_up(&self, name: &str) -> Option<Entry> {
        let Some((derived, unit)) = self.resolve(name) else { return metrics::look_up(name) };
        let mut entry = metrics::look_up(&derived.from)?;
        entry.metric.name = derived.name;
        entry.metric.unit = unit.to_owned();
        entry.metric.floor *= derived.scale;
        Some(entry)
    }

    /// The usual names that a cell with these outputs can have.
    pub fn names(&self, outputs: Outputs) -> Vec<String> {
        let own = self.headlines(outputs).map(|entry| entry.metric.name);
        metrics::names(outputs).into_iter().chain(own).collect()
    }

    /// Has `policy` show each derived metric, and tells it how to work out those that it names.
    pub fn complete(&self, policy: &mut Policy, outputs: Outputs) {
        self.headlines(outputs).for_each(|entry| policy.show(entry.metric));
        let names = std::collections::BTreeSet::from_iter(policy.metric_names());
        policy.derived = names.iter().filter_map(|name| Some(self.resolve(name)?.0)).collect();
    }

    fn headlines(&self, outputs: Outputs) -> impl Iterator<Item = Entry> {
        let entry =
            |known: &Definition| self.look_up(&headline(&known.derived.name, known.is_series));
        self.0.iter().filter_map(entry).filter(move |entry| entry.is_produced_by(outputs))
    }

    fn resolve(&self, name: &str) -> Option<(Derived, &str)> {
        let (prefix, stem) = match Statistic::split(name) {
            Some((statistic, series)) => (format!("{statistic}_"), series),
            None => (String::new(), name),
        };
        let is_it = |known: &&Definition| match known.is_series {
            true => !prefix.is_empty() && known.derived.name == stem,
            false => known.derived.name == name,
        };
        let Definition { derived, unit, is_series } = self.0.iter().find(is_it)?;
        let from = format!("{}{}", if *is_series { &prefix } else { "" }, derived.from);
        Some((Derived { name: name.to_owned(), from, scale: derived.scale }, unit))
    }
}

/// The one figure of a metric that is shown unasked.
pub fn headline(name: &str, is_series: bool) -> String {
    if is_series { format!("median_{name}") } else { name.to_owned() }
}
