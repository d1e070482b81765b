//! Results of one run that look like the same cell, and are not.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::Value;

use super::files::Found;
use super::json::{number, positive};
use crate::metrics::Statistic;
use crate::record::file;

/// Where tools record their settings, beside a result's top level.
const NESTED: [&str; 5] =
    ["server_info", "server_args", "server_params", "benchmark_params", "metadata"];
/// Any word of these in a name marks what differs between two repeats, or is a figure.
const NO_SETTING: [&str; 27] = [
    "date",
    "time",
    "timestamp",
    "run",
    "rep",
    "repeat",
    "iter",
    "iteration",
    "trial",
    "attempt",
    "label",
    "tag",
    "job",
    "build",
    "commit",
    "sha",
    "seed",
    "host",
    "port",
    "url",
    "pid",
    "status",
    "states",
    "baseline",
    "total",
    "throughput",
    "distortion",
];
/// At the top level most numbers are figures; those with one of these words are settings.
const NUMERIC_SETTING: [&str; 11] = [
    "len",
    "ratio",
    "size",
    "burstiness",
    "seqs",
    "batched",
    "utilization",
    "tp",
    "dp",
    "pp",
    "gsp",
];
/// Requests that differ in length by more than this factor are another workload.
const LENGTH_FACTOR: f64 = 1.25;
const LONGEST_VARIANT: usize = 80;

/// What a result says of its workload and its server, beyond what names its cell.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    recorded: BTreeMap<String, String>,
    /// Of an average request, in and out.
    tokens: [Option<f64>; 2],
}

impl Settings {
    pub fn of(result: &Value) -> Self {
        let mut settings = Self::default();
        for (name, value) in result.as_object().into_iter().flatten() {
            let is_figure = Statistic::split(name).is_some() && !name.starts_with("max_");
            let is_set = match value {
                Value::Object(_) => NESTED.contains(&name.as_str()),
                Value::Number(_) => has_word(name, &NUMERIC_SETTING),
                Value::String(_) => number(value).is_none_or(f64::is_finite),
                other => other.is_boolean(),
            };
            if is_set && !is_figure {
                settings.record(name, value);
            }
        }
        let each = |total| Some(positive(&result[total])? / positive(&result["completed"])?);
        Self { tokens: ["total_input_tokens", "total_output_tokens"].map(each), ..settings }
    }

    fn record(&mut self, path: &str, value: &Value) {
        match value {
            _ if has_word(path, &NO_SETTING) => {}
            Value::Object(fields) => {
                fields
                    .iter()
                    .for_each(|(name, value)| self.record(&format!("{path}.{name}"), value));
            }
            _ => {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                self.recorded.insert(path.to_owned(), text);
            }
        }
    }
}

fn has_word(name: &str, words: &[&str]) -> bool {
    name.to_lowercase().split(['_', '-', '.']).any(|word| words.contains(&word))
}

/// Gives a cell of its own to each set of settings. A cell without a rival keeps its plain name.
pub fn tell_apart(run: &mut [Found]) -> Result<()> {
    for rivals in &mut by_cell(run) {
        let all = || rivals.iter().map(|found| &found.settings.recorded);
        let names = all().flat_map(BTreeMap::keys);
        let differs = |name: &&String| {
            all().any(|own| own.get(*name) != rivals[0].settings.recorded.get(*name))
        };
        let differing: BTreeSet<String> = names.filter(differs).cloned().collect();
        for found in rivals.iter_mut().filter(|_| !differing.is_empty()) {
            found.reading.key.variant = Some(variant(&found.settings, &differing));
        }
    }
    by_cell(run).iter().try_for_each(|rivals| check_lengths(rivals))
}

/// A crashed benchmark records nothing to tell it by.
fn by_cell(run: &mut [Found]) -> Vec<Vec<&mut Found>> {
    let mut cells: BTreeMap<String, Vec<&mut Found>> = BTreeMap::new();
    for found in run.iter_mut().filter(|found| found.reading.completed > 0) {
        cells.entry(found.reading.key.id()).or_default().push(found);
    }
    cells.into_values().collect()
}

/// Stored in baselines: respelling it orphans them.
fn variant(settings: &Settings, names: &BTreeSet<String>) -> String {
    let pair = |path: &String| {
        let value = settings.recorded.get(path).map_or("none", String::as_str);
        format!("{}={value}", path.rsplit('.').next().unwrap_or(path))
    };
    let text = names.iter().map(pair).collect::<Vec<_>>().join(",");
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.,=".contains(c));
    if is_plain && text.len() <= LONGEST_VARIANT {
        text
    } else {
        format!("settings-{}", &file::digest(text)[..8])
    }
}

/// Token counts move from run to run, so they can show a difference but cannot name a cell.
fn check_lengths(rivals: &[&mut Found]) -> Result<()> {
    let first = &rivals[0];
    for (other, side) in rivals.iter().flat_map(|other| [(other, 0), (other, 1)]) {
        if let Some((a, b)) = first.settings.tokens[side].zip(other.settings.tokens[side])
            && a.max(b) > LENGTH_FACTOR * a.min(b)
        {
            bail!(
                "{} and {} are both `{}`, but have {a:.0} and {b:.0} {} tokens a request; save \
                 each with a setting that tells them apart, such as `--metadata workload=short`, \
                 or give them under separate suites",
                first.path.display(),
                other.path.display(),
                first.reading.key.id(),
                ["input", "output"][side]
            );
        }
    }
    Ok(())
}
