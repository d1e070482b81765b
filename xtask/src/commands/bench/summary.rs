//! The summary that `bench` prints. Its labels are upstream's, since people's scripts search for them.

use serde_json::{Map, Value};

use crate::console;
use crate::record::Measurement;
use crate::report::figures;
use crate::upstream::{Benchmark, Saving, Series};

const WIDTH: usize = 54;
const LABEL_WIDTH: usize = 41;

type Totals = &'static [(&'static str, &'static str)];

const OVERALL: Totals = &[
    ("Successful requests", "completed"),
    ("Failed requests", "failed"),
    ("Maximum request concurrency", "max_concurrency"),
    ("Request rate configured (RPS)", "request_rate"),
    ("Benchmark duration (s)", "duration"),
    ("Request throughput (req/s)", "request_throughput"),
    ("Request goodput (req/s)", "request_goodput"),
    ("Peak concurrent requests", "max_concurrent_requests"),
];
const TEXT: Totals = &[
    ("Total input tokens", "total_input_tokens"),
    ("Total generated tokens", "total_output_tokens"),
    ("Output token throughput (tok/s)", "output_throughput"),
    ("Peak output token throughput (tok/s)", "max_output_tokens_per_s"),
    ("Total token throughput (tok/s)", "total_token_throughput"),
];
const AUDIO: Totals = &[
    ("Total audio duration generated(s)", "total_audio_duration_s"),
    ("Total audio frames generated", "total_audio_frames"),
    ("Audio throughput(audio duration/s)", "audio_throughput"),
    ("Streaming continuity OK rate", "audio_continuity_ok_rate"),
];
const IMAGE: Totals = &[
    ("Total images generated", "total_images"),
    ("Image throughput (img/s)", "image_throughput"),
    ("Average pixels per image", "average_pixels_per_image"),
];
const VIDEO: Totals = &[
    ("Total video duration generated(s)", "total_video_duration_s"),
    ("Total video frames generated", "total_video_frames"),
    ("Video throughput(video duration/s)", "video_throughput"),
];

const CLIENT: Totals = &[
    ("Client CPU (share of one core)", "client_cpu_share"),
    ("Client mean lag (ms)", "client_lag_ms"),
    ("Client longest lag (ms)", "client_max_lag_ms"),
];

pub fn text(
    saving: &Saving,
    run: &Benchmark,
    measurement: &Measurement,
    result: &Map<String, Value>,
) -> String {
    let outputs = run.workload.outputs();
    let any = measurement.completed > 0;
    let sections = [
        ("Serving Benchmark", OVERALL, true),
        ("Text", TEXT, outputs.text && any),
        ("Audio", AUDIO, outputs.audio && any),
        ("Image", IMAGE, outputs.image && any),
        ("Video", VIDEO, outputs.video && any),
        ("Load Generator", CLIENT, any),
    ];
    let mut lines = opening(saving, run, measurement);
    for (section, totals, _) in sections.into_iter().filter(|(.., is_shown)| *is_shown) {
        lines.push(format!("{:=^WIDTH$}", format!(" {section} Result ")));
        lines.extend(totals.iter().filter_map(|(label, key)| line(label, key, result)));
        for series in saving.series().filter(|series| series.section == section) {
            lines.extend(statistics(saving, series, result));
        }
    }
    lines.push("=".repeat(WIDTH));
    lines.extend(stages(saving, run, result));
    lines.join("\n")
}

fn opening(saving: &Saving, run: &Benchmark, measurement: &Measurement) -> Vec<String> {
    let Benchmark { model, workload, .. } = run;
    let mark = if run.simulated { " (simulated)" } else { "" };
    let mut lines = vec![
        format!("{model}{mark}: {}, {}, {}", saving.backend, workload.dataset, workload.load),
        format!(
            "{} of {} completed",
            measurement.completed,
            figures::count(workload.requests, "request")
        ),
    ];
    lines.extend(run.protocol().map(|spoken| format!("The server spoke {}", spoken.description())));
    lines.extend(
        measurement.failures.iter().map(|it| format!("  {} failed: {}", it.requests, it.reason)),
    );
    lines
}

/// Nothing, for a series that was not measured.
fn statistics(saving: &Saving, series: &Series, result: &Map<String, Value>) -> Vec<String> {
    let Series { title, key, label, .. } = series;
    let named =
        [("Mean".to_owned(), "mean".to_owned()), ("Median".to_owned(), "median".to_owned())];
    let ranks = saving.ranks.iter().map(|rank| (format!("P{rank}"), format!("p{rank}")));
    let figure =
        |(word, prefix)| line(&format!("{word} {label}"), &format!("{prefix}_{key}"), result);
    let mut lines: Vec<String> = named.into_iter().chain(ranks).filter_map(figure).collect();
    if !lines.is_empty() {
        lines.insert(0, format!("{:-^WIDTH$}", format!("{title} ({key})")));
    }
    lines
}

fn line(label: &str, key: &str, result: &Map<String, Value>) -> Option<String> {
    let value = result.get(key)?;
    let figure = match value.as_f64()? {
        _ if value.is_u64() => value.to_string(),
        share if key.ends_with("_ok_rate") => format!("{:.2}%", share * 100.0),
        small if small > 0.0 && small < 1.0 => format!("{small:.4}"),
        number => format!("{number:.2}"),
    };
    Some(format!("{:<LABEL_WIDTH$}{figure}", format!("{label}: ")))
}

fn stages(saving: &Saving, run: &Benchmark, result: &Map<String, Value>) -> Option<String> {
    let statistics: Vec<String> = saving.statistics().iter().map(ToString::to_string).collect();
    let row = |series: &str| {
        let figure = |statistic| {
            figures::optional(
                result.get(&format!("{statistic}_{series}")).and_then(Value::as_f64),
                "",
            )
        };
        [series.to_owned()].into_iter().chain(statistics.iter().map(figure)).collect()
    };
    let rows: Vec<Vec<String>> = saving.stage_series(run).map(row).collect();
    let headings =
        Vec::from_iter(["Stage metric"].into_iter().chain(statistics.iter().map(String::as_str)));
    match (saving.stages, rows.is_empty()) {
        (false, _) => None,
        (true, true) => Some("--print-stage: the server sent no figures of its stages".to_owned()),
        (true, false) => Some(console::table(&headings, rows, 1..headings.len())),
    }
}
