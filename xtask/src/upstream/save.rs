//! A measured cell as the JSON that `vllm bench serve` saves. What was not measured is absent.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::name::DATE_FORMAT;
use crate::config::{Load, Workload};
use crate::metrics::{self, Playback, Statistic};
use crate::record::{Phase, RequestRecord, Response, Values, file};

/// Each name of `--percentile-metrics`, and what its keys end with.
const SERIES: [(&str, &str); 14] = [
    ("ttft", "ttft_ms"),
    ("tpot", "tpot_ms"),
    ("itl", "itl_ms"),
    ("e2el", "e2el_ms"),
    ("audio_ttfp", "audio_ttfp_ms"),
    ("audio_rtf", "audio_rtf"),
    ("audio_duration", "audio_duration_s"),
    ("audio_underrun", "audio_underrun_s"),
    ("playback_start", "playback_start_ms"),
    ("image_generation", "image_generation_ms"),
    ("denoise_step_latency", "denoise_step_latency_ms"),
    ("video_generation", "video_generation_ms"),
    ("video_rtf", "video_rtf"),
    ("peak_memory", "peak_memory_mb"),
];

/// What a result holds, and where it goes.
pub struct Saving {
    /// As it was spelt.
    pub backend: String,
    pub max_concurrency: Option<u32>,
    /// Empty for all.
    pub series: Vec<String>,
    pub ranks: Vec<f64>,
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
    pub date: Timestamp,
    pub simulated: bool,
    pub requests: &'a [RequestRecord],
}

impl Saving {
    pub fn unknown_series(&self) -> impl Iterator<Item = &String> {
        self.series.iter().filter(|name| SERIES.iter().all(|(known, _)| *known != name.trim()))
    }

    pub fn series(&self) -> impl Iterator<Item = &'static str> {
        let is_asked =
            |name: &str| self.series.is_empty() || self.series.iter().any(|s| s.trim() == name);
        SERIES.into_iter().filter(move |(name, _)| is_asked(name)).map(|(_, series)| series)
    }

    pub fn statistics(&self) -> Vec<Statistic> {
        let percentiles = self.ranks.iter().map(|rank| Statistic::Percentile(*rank));
        [Statistic::Mean, Statistic::Median, Statistic::Std]
            .into_iter()
            .chain(percentiles)
            .collect()
    }

    /// The totals, and the statistics that were asked for.
    pub fn values(&self, run: &Benchmark) -> Values {
        let of = |series| self.statistics().into_iter().map(move |s| format!("{s}_{series}"));
        let names: Vec<String> = self.series().flat_map(of).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let mut values = metrics::values(run.requests, &names);
        values.retain(|name, _| Statistic::split(name).is_none() || names.contains(&name.as_str()));
        values.extend(metrics::goodput(run.requests, &run.workload.goodput));
        values
    }

    pub fn result(&self, run: &Benchmark) -> Map<String, Value> {
        let measured: Vec<_> = run.requests.iter().filter(|r| r.phase == Phase::Measured).collect();
        let mut fields: Vec<(&str, Value)> = Vec::new();
        fields.extend(self.metadata.iter().map(|(key, value)| (key.as_str(), json!(value))));
        fields.extend(self.settings(run));
        fields.extend(run.simulated.then_some(("simulated", json!(true))));
        let details = if self.detailed { details(&measured) } else { Vec::new() };
        fields.extend(totals(&measured).into_iter().chain(details).filter(|(_, v)| !v.is_null()));
        let values = self.values(run).into_iter().map(|(key, value)| (key, json!(value)));
        fields.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(values).collect()
    }

    pub fn path(&self, run: &Benchmark) -> PathBuf {
        let name = self.file_name.clone().unwrap_or_else(|| {
            let label = self.label.as_ref().unwrap_or(&self.backend);
            let limit = self.max_concurrency.map_or(String::new(), |n| format!("-concurrency{n}"));
            let model = run.model.rsplit('/').next().unwrap_or_default();
            let (rate, date) = (arrivals(run.workload).0, run.date.strftime(DATE_FORMAT));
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
            return file::write(path, line);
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

    fn settings(&self, run: &Benchmark) -> Vec<(&'static str, Value)> {
        let (rate, burstiness) = arrivals(run.workload);
        let spelt = |number: f64| if number.is_finite() { json!(number) } else { json!("inf") };
        vec![
            ("date", json!(run.date.strftime(DATE_FORMAT).to_string())),
            ("endpoint_type", json!(self.backend)),
            ("backend", json!(self.backend)),
            ("label", json!(self.label)),
            ("model_id", json!(run.model)),
            ("num_prompts", json!(run.workload.requests)),
            ("request_rate", spelt(rate)),
            ("burstiness", spelt(burstiness)),
            ("max_concurrency", json!(self.max_concurrency)),
        ]
    }
}

fn arrivals(workload: &Workload) -> (f64, f64) {
    match workload.load {
        Load::Closed { .. } => (f64::INFINITY, 1.0),
        Load::Open { rate, burstiness, .. } => (rate, burstiness),
    }
}

/// A total is null unless every completed request has its part.
fn totals(measured: &[&RequestRecord]) -> Vec<(&'static str, Value)> {
    let completed: Vec<&Response> =
        measured.iter().filter(|r| r.failure().is_none()).map(|r| &r.response).collect();
    let any = !completed.is_empty();
    let total = |part: fn(&Response) -> Option<u64>| {
        json!(completed.iter().map(|r| part(r)).sum::<Option<u64>>().filter(|_| any))
    };
    let audio_s = completed.iter().map(|r| Some(Playback::of(r)?.duration_ms / 1000.0));
    let clip = |r: &Response| r.rendering.as_ref()?.video;
    let video_s = completed.iter().map(|r| clip(r)?.duration_s);
    let frames = |r: &Response| r.audio_chunks.iter().map(|c| c.samples).reduce(|a, b| a + b);
    vec![
        ("completed", json!(completed.len())),
        ("failed", json!(measured.len() - completed.len())),
        ("total_input_tokens", total(|r| r.input_tokens.map(u64::from))),
        ("total_output_tokens", total(|r| r.output_tokens.map(u64::from))),
        ("total_audio_duration_s", json!(audio_s.sum::<Option<f64>>().filter(|_| any))),
        ("total_audio_frames", total(frames)),
        (
            "total_images",
            total(|r| Some(r.rendering.as_ref()?.images.len() as u64).filter(|n| *n > 0)),
        ),
        ("total_video_duration_s", json!(video_s.sum::<Option<f64>>().filter(|_| any))),
        ("total_video_frames", total(|r| r.rendering.as_ref()?.video?.frames.map(u64::from))),
    ]
}

/// One entry for each request, with times in seconds. A list that nothing was measured for is null.
fn details(measured: &[&RequestRecord]) -> Vec<(&'static str, Value)> {
    let each = |field: fn(&RequestRecord) -> Value| {
        let list: Vec<Value> = measured.iter().map(|request| field(request)).collect();
        if list.iter().all(Value::is_null) { Value::Null } else { list.into() }
    };
    vec![
        ("input_lens", each(|r| json!(r.response.input_tokens))),
        ("output_lens", each(|r| json!(r.response.output_tokens))),
        ("start_times", each(|r| json!(r.sent_ms / 1000.0))),
        ("latencies", each(|r| json!(r.response.end_ms / 1000.0))),
        ("ttfts", each(|r| json!(r.response.text_chunks.first().map(|c| c.at_ms / 1000.0)))),
        ("itls", each(|r| metrics::itls_ms(&r.response).iter().map(|ms| ms / 1000.0).collect())),
        ("generated_texts", each(|r| json!(r.response.text))),
        ("errors", each(|r| json!(r.failure().unwrap_or_default()))),
    ]
}
