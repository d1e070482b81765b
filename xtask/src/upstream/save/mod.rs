//! A measured cell as the JSON that `vllm bench serve` saves.

mod details;
mod series;
mod sessions;
mod totals;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::civil::DateTime;
use serde_json::{Map, Value, json};

use super::name::DATE_FORMAT;
use crate::config::{Load, Workload};
use crate::files;
use crate::metrics::{self, Statistic};
use crate::record::{Phase, Protocol, RequestRecord, Values};
use crate::stats::Sample;
use series::Shown;

pub use series::Series;

/// Upstream saves the percentiles of these as one list of pairs.
const LISTED: [&str; 3] = ["video_rtf", "video_generation_ms", "peak_memory_mb"];

/// What is saved for each turn of a session of several.
const TURNS: [&str; 2] = ["median_audio_ttfp_ms", "median_audio_rtf"];

/// What a result holds, and where it goes.
pub struct Saving {
    /// As it was spelt.
    pub backend: String,
    pub max_concurrency: Option<u32>,
    pub burstiness: f64,
    /// Empty for the usual ones.
    pub series: Vec<String>,
    pub ranks: Vec<f64>,
    pub stages: bool,
    pub detailed: bool,
    pub append: bool,
    pub folder: Option<PathBuf>,
    pub file_name: Option<PathBuf>,
    pub metadata: Vec<(String, String)>,
    pub label: Option<String>,
}

pub struct Benchmark<'a> {
    pub model: &'a str,
    pub workload: &'a Workload,
    /// When it ended, in local time.
    pub date: DateTime,
    pub simulated: bool,
    pub requests: &'a [RequestRecord],
    /// The measurement's, which have the usual statistics.
    pub values: &'a Values,
    /// What the load generator did, if it spoilt the figures.
    pub distortion: Option<&'a str>,
    /// How late it was allowed to be, if not the default.
    pub client_slack_ms: Option<f64>,
}

type Fields = Vec<(&'static str, Value)>;

impl Saving {
    /// Later parts replace earlier ones, in upstream's order.
    pub fn result(&self, run: &Benchmark) -> Map<String, Value> {
        let owned = |fields: Fields| fields.into_iter().map(|(key, value)| (key.to_owned(), value));
        let mut result = Map::from_iter(owned(self.subject(run)));
        result.extend(self.metadata.iter().map(|(key, value)| (key.clone(), json!(value))));
        result.extend(owned(self.traffic(run)));
        result.extend(run.simulated.then(|| ("simulated".to_owned(), json!(true))));
        result.extend(run.client_slack_ms.map(|ms| ("client_slack_ms".to_owned(), json!(ms))));
        result.extend(run.distortion.map(|how| ("client_distortion".to_owned(), json!(how))));
        result.extend(owned(totals::of(run)));
        result.extend(owned(sessions::of(run)));
        if self.detailed {
            result.extend(owned(details::of(run)));
        }
        let values = self.values(run);
        for series in LISTED {
            let pair = |rank: &f64| Some(json!([rank, values.get(&format!("p{rank}_{series}"))?]));
            let pairs: Option<Value> = self.ranks.iter().map(pair).collect();
            result.extend(pairs.map(|pairs| (format!("percentiles_{series}"), pairs)));
        }
        result.extend(values.into_iter().map(|(key, value)| (key, json!(value))));
        result
    }

    pub fn unknown_series(&self) -> impl Iterator<Item = &String> {
        self.series.iter().filter(|name| {
            let is_named = |series: &Series| series.names.contains(&name.as_str());
            !series::ALL.iter().any(is_named) && !series::OF_STAGES.contains(&name.as_str())
        })
    }

    pub fn series(&self) -> impl Iterator<Item = &'static Series> {
        series::ALL.iter().filter(|series| match series.shown {
            Shown::Always => true,
            Shown::Usually if self.series.is_empty() => true,
            _ => self.series.iter().any(|name| series.names.contains(&name.as_str())),
        })
    }

    pub fn stage_series<'a>(&self, run: &Benchmark<'a>) -> impl Iterator<Item = &'a str> {
        let series = run.values.keys().filter_map(|name| name.strip_prefix("mean_"));
        series.filter(|name| self.stages && name.starts_with("stage_"))
    }

    pub fn statistics(&self) -> Vec<Statistic> {
        let percentiles = self.ranks.iter().map(|rank| Statistic::Percentile(*rank));
        [Statistic::Mean, Statistic::Median, Statistic::Std]
            .into_iter()
            .chain(percentiles)
            .collect()
    }

    pub fn path(&self, run: &Benchmark) -> PathBuf {
        let name = self.file_name.clone().unwrap_or_else(|| {
            let label = self.label.as_ref().unwrap_or(&self.backend);
            // An image or video backend is named by its route, which must not be taken for a folder.
            let label = label.trim_start_matches('/').replace('/', "-");
            let limit = self.max_concurrency.map_or(String::new(), |n| format!("-concurrency{n}"));
            let model = run.model.rsplit('/').next().unwrap_or_default();
            let (rate, date) = (run.rate(), run.date.strftime(DATE_FORMAT));
            format!("{label}-{rate:?}qps{limit}-{model}-{date}.json").into()
        });
        self.folder.clone().unwrap_or_default().join(name)
    }

    /// Fails now, rather than after the measuring, if the result could not be saved.
    pub fn prepare(&self, path: &Path) -> Result<()> {
        let folder = path.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
        anyhow::ensure!(!path.is_dir(), "{} is a folder; give it as --result-dir", path.display());
        fs::create_dir_all(folder)
            .and_then(|()| tempfile::tempfile_in(folder).map(drop))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn save(&self, path: &Path, result: &Map<String, Value>) -> Result<()> {
        let line = serde_json::to_string(result)?;
        if !self.append {
            return files::write(path, line);
        }
        // As upstream does, the newline goes between results, so both tools can share a file.
        let append = || {
            let mut file = OpenOptions::new().create(true).append(true).open(path)?;
            file.lock()?;
            let gap = if file.metadata()?.len() > 0 { "\n" } else { "" };
            file.write_all(format!("{gap}{line}").as_bytes())
        };
        append().with_context(|| format!("cannot write {}", path.display()))
    }

    fn subject(&self, run: &Benchmark) -> Fields {
        vec![
            ("date", json!(run.date.strftime(DATE_FORMAT).to_string())),
            ("endpoint_type", json!(self.backend)),
            ("backend", json!(self.backend)),
            ("label", json!(self.label)),
            ("model_id", json!(run.model)),
            // As upstream has it when no tokenizer is loaded.
            ("tokenizer_id", Value::Null),
            ("num_prompts", json!(run.workload.requests)),
        ]
    }

    fn traffic(&self, run: &Benchmark) -> Fields {
        let spelt = |number: f64| if number.is_finite() { json!(number) } else { json!("inf") };
        vec![
            ("request_rate", spelt(run.rate())),
            ("burstiness", spelt(self.burstiness)),
            ("max_concurrency", json!(self.max_concurrency)),
        ]
    }

    /// The totals, and the statistics that were asked for.
    fn values(&self, run: &Benchmark) -> Values {
        let statistics = self.statistics();
        let series = self.series().map(|series| series.key as &str).chain(self.stage_series(run));
        let of = |series| statistics.iter().map(move |statistic| format!("{statistic}_{series}"));
        let mut names: Vec<String> = series.flat_map(of).collect();
        let by_turn = |turn: String| TURNS.map(|name| metrics::subtask::join(name, &turn));
        names.extend(run.workload.session.turn_names().into_iter().flat_map(by_turn));
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let mut values = run.values.clone();
        if !statistics.iter().all(|statistic| Statistic::USUAL.contains(statistic)) {
            values.extend(metrics::values(run.requests, &names));
        }
        let waits = Sample::new(run.completed().map(|request| run.queue_ms(request)));
        let wholes = Sample::new(run.completed().map(|r| run.queue_ms(r) + r.response.end_ms));
        for (series, sample) in [(series::QUEUE_TIME, waits), (series::WITH_QUEUE_TIME, wholes)] {
            let Some(sample) = sample else { continue };
            values.extend(statistics.iter().map(|s| (format!("{s}_{series}"), s.of(&sample))));
        }
        values.retain(|name, _| Statistic::split(name).is_none() || names.contains(&name.as_str()));
        values
    }
}

impl Benchmark<'_> {
    pub fn protocol(&self) -> Option<Protocol> {
        self.requests.iter().find_map(|request| Some(request.response.session.as_ref()?.protocol))
    }

    fn measured(&self) -> impl Iterator<Item = &RequestRecord> {
        self.requests.iter().filter(|request| request.phase == Phase::Measured)
    }

    fn completed(&self) -> impl Iterator<Item = &RequestRecord> {
        self.measured().filter(|request| request.failure().is_none())
    }

    fn rate(&self) -> f64 {
        match self.workload.load {
            Load::Closed { .. } => f64::INFINITY,
            Load::Open { rate, .. } => rate,
        }
    }

    /// The wait for a slot. Without a rate, every request is due at the start.
    fn queue_ms(&self, request: &RequestRecord) -> f64 {
        let due_ms = request.scheduled_ms.filter(|_| self.rate().is_finite());
        (request.sent_ms - due_ms.unwrap_or(0.0)).max(0.0)
    }
}
