//! Finding the name that somebody meant to type.

use anyhow::{Context, Result, bail};

use crate::metrics::{self, Metric, Outputs};
use crate::record::{case_of, is_cell_of};

/// The valid name most like `spelt`, however far off; for closed sets.
pub fn nearest<'a>(spelt: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let spelt = spelt.to_lowercase();
    let likeness = |name: &str| {
        strsim::normalized_damerau_levenshtein(&spelt, name) + strsim::sorensen_dice(&spelt, name)
    };
    valid.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// A known name that `spelt` is only a slip away from; for open sets.
pub fn likely_meant<'a>(spelt: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let slips = if spelt.len() < 8 { 1 } else { 2 };
    let normal = spelt.to_lowercase().replace('-', "_");
    let name = known.into_iter().min_by_key(|name| strsim::damerau_levenshtein(&normal, name))?;
    (name != spelt && strsim::damerau_levenshtein(&normal, name) <= slips).then_some(name)
}

/// "unknown KIND `x`; did you mean `y`?"
pub fn unknown<'a>(kind: &str, spelt: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(spelt, valid) {
        Some(name) => format!("unknown {kind} `{spelt}`; did you mean `{name}`?"),
        None => format!("unknown {kind} `{spelt}`; there is none"),
    }
}

/// Fails unless each of `--case` names one of the cells `ids`, or the case of one.
pub fn check_cases(names: &[String], ids: &[&str]) -> Result<()> {
    if let Some(name) = names.iter().find(|name| !ids.iter().any(|id| is_cell_of(id, name))) {
        let known = ids.iter().flat_map(|id| [*id, case_of(id)]);
        bail!("--case: {}", unknown("case or cell", name, known));
    }
    Ok(())
}

/// Those of `--metric`.
pub fn metrics_named(names: &[String]) -> Result<Vec<Metric>> {
    names.iter().map(|name| Ok(metric_named(name).context("--metric")?.metric)).collect()
}

/// A metric that the command line names.
pub fn metric_named(name: &str) -> Result<metrics::Entry> {
    let valid = metrics::names(Outputs { text: true, audio: true, ..Outputs::default() });
    metrics::look_up(name)
        .with_context(|| unknown("metric", name, valid.iter().map(String::as_str)))
}
