//! Derived metrics: another metric times a constant, under a name of the user's own.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::schema::{ByDerivedName, Key};
use super::source::{Source, unknown};
use super::{Policy, Role, Rule};
use crate::metrics::{self, Entry, Outputs, Statistic};
use crate::record::Values;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DerivedKeys {
    from: Spanned<String>,
    scale: Spanned<f64>,
    unit: Key<String>,
}

/// One figure that a policy names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Derived {
    pub name: String,
    pub from: String,
    pub scale: f64,
}

/// The catalogue, with a suite's and a case's own metrics added.
#[derive(Debug, Clone, Default)]
pub(super) struct Catalogue(Vec<Definition>);

#[derive(Debug, Clone)]
struct Definition {
    derived: Derived,
    unit: String,
    /// It scales a metric that each request has, so its name takes a statistic too.
    is_series: bool,
}

impl Catalogue {
    /// Adds the metrics of `table`, in place of any of the same name. Given `outputs`, one of
    /// them must be able to produce each.
    pub fn with(
        mut self,
        source: Source,
        table: &Option<ByDerivedName>,
        outputs: Option<&[Outputs]>,
    ) -> Result<Self> {
        for (name, keys) in table.iter().flatten() {
            let definition = define(source, name, keys, outputs)?;
            self.0.retain(|earlier| earlier.derived.name != *name.get_ref());
            self.0.push(definition);
        }
        Ok(self)
    }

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
        for Entry { metric, .. } in self.headlines(outputs) {
            if policy.rules.iter().all(|rule| rule.metric != metric) {
                policy.rules.push(Rule { metric, role: Role::Informs });
            }
        }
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

fn define(
    source: Source,
    name: &Spanned<String>,
    keys: &DerivedKeys,
    outputs: Option<&[Outputs]>,
) -> Result<Definition> {
    source.read(name, |name| check_name(name))?;
    let from = keys.from.get_ref().clone();
    let is_series = metrics::look_up(&from).is_none();
    let Some(entry) = metrics::look_up(&headline(&from, is_series)) else {
        let valid = metrics::names(Outputs::ALL);
        return Err(source.error(&keys.from, unknown("metric", &from, valid.iter().map(|n| &**n))));
    };
    if outputs.is_some_and(|cells| !cells.iter().any(|cell| entry.is_produced_by(*cell))) {
        return Err(source.error(&keys.from, format!("no case here can produce `{from}`")));
    }
    let scale = source.read(&keys.scale, |&scale| {
        ensure!((1e-12..=1e12).contains(&scale), "`scale` must be a number above zero");
        Ok(scale)
    })?;
    let unit = keys.unit.as_ref().map_or(Ok(String::new()), |unit| {
        source.read(unit, |unit| {
            let is_plain = unit.chars().all(|c| c.is_alphanumeric() || " /%×".contains(c));
            ensure!(is_plain, "a `unit` is a word or two, such as \"fps\" or \"frames/s\"");
            Ok(unit.clone())
        })
    })?;
    let derived = Derived { name: name.get_ref().clone(), from, scale };
    Ok(Definition { derived, unit, is_series })
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    ensure!(
        !name.is_empty() && name.chars().all(is_plain),
        "name a derived metric with lower-case letters, digits and `_`"
    );
    ensure!(
        [false, true].iter().all(|series| metrics::look_up(&headline(name, *series)).is_none()),
        "`{name}` is a built-in metric; choose another name"
    );
    Ok(())
}

/// The one figure of a metric that is shown unasked.
fn headline(name: &str, is_series: bool) -> String {
    if is_series { format!("median_{name}") } else { name.to_owned() }
}

impl Policy {
    /// Works out the derived metrics afresh, since stored ones may have had another scale.
    pub fn derive(&self, values: &mut Values) {
        for Derived { name, from, scale } in &self.derived {
            match values.get(from) {
                Some(value) => values.insert(name.clone(), value * scale),
                None => values.remove(name),
            };
        }
    }
}
