//! The `derived` tables of a suite and its cases.

use anyhow::{Result, ensure};
use toml::Spanned;

use crate::config::keys::{ByDerivedName, DerivedKeys};
use crate::config::model::derived::{Catalogue, Definition, headline};
use crate::config::source::Source;
use crate::config::{Derived, unknown};
use crate::metrics::{self, Outputs};

/// Adds the metrics of `table`, in place of any of the same name. Given `outputs`, one of
/// them must be able to produce each.
pub fn add(
    mut catalogue: Catalogue,
    source: Source,
    table: &Option<ByDerivedName>,
    outputs: Option<&[Outputs]>,
) -> Result<Catalogue> {
    for (name, keys) in table.iter().flatten() {
        let definition = define(source, name, keys, outputs)?;
        catalogue.0.retain(|earlier| earlier.derived.name != *name.get_ref());
        catalogue.0.push(definition);
    }
    Ok(catalogue)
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
