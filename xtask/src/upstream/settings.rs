//! What a result records of its workload and its server.

use std::collections::BTreeMap;

use serde_json::Value;

use super::json::{number, positive};
use crate::metrics::Statistic;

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

/// What a result says of its workload and its server, beyond what names its cell.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub recorded: BTreeMap<String, String>,
    /// Of an average request, in and out.
    pub tokens: [Option<f64>; 2],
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
