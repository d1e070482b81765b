//! One entry of the array that upstream's diffusion runner saves.

use serde_json::Value;

use super::json::{count, number, positive, text};
use super::name;
use super::reading::{Key, Reading};
use crate::record::Values;

/// The runner's name, the catalogue's, and the factor between their units.
const METRICS: [(&str, &str, f64); 7] = [
    ("latency_mean", "mean_e2el_ms", 1000.0),
    ("latency_p50", "median_e2el_ms", 1000.0),
    ("latency_median", "median_e2el_ms", 1000.0),
    ("latency_p95", "p95_e2el_ms", 1000.0),
    ("latency_p99", "p99_e2el_ms", 1000.0),
    ("throughput_qps", "request_throughput", 1.0),
    ("duration", "duration", 1.0),
];
/// These are 0 when the server gave none.
const MEMORY: [(&str, &str, f64); 3] = [
    ("peak_memory_mb_mean", "mean_peak_memory_mb", 1.0),
    ("peak_memory_mb_median", "median_peak_memory_mb", 1.0),
    ("peak_memory_mb_max", "max_peak_memory_mb", 1.0),
];

/// The catalogue's name for one of the runner's, and the factor between their units.
pub fn our_metric(theirs: &str) -> Option<(&'static str, f64)> {
    let mut known =
        METRICS.iter().chain(&MEMORY).chain(&[("latency_std_dev", "std_e2el_ms", 1000.0)]);
    known.find(|(name, ..)| *name == theirs).map(|&(_, ours, factor)| (ours, factor))
}

pub fn is_one(entry: &Value) -> bool {
    ["test_name", "benchmark_params", "result"].iter().all(|key| entry.get(key).is_some())
}

pub fn read(entry: &Value) -> Reading {
    let (params, result) = (&entry["benchmark_params"], &entry["result"]);
    let key = Key {
        model: text(&entry["server_params"]["model"]).or_else(|| text(&result["model"])),
        backend: Some(format!("diffusion {}", text(&entry["backend"]).unwrap_or_default())),
        test: text(&entry["test_name"]),
        dataset: text(&params["dataset"]),
        case: text(&params["name"]).or_else(|| size(params)),
        concurrency: Some(count(&params["max-concurrency"])).filter(|limit| *limit > 0),
        rate: positive(&params["request-rate"]),
        requests: count(&params["num-prompts"]),
        audio: false,
        variant: None,
    };
    let mut reading = Reading {
        key,
        date: entry["timestamp"].as_str().and_then(name::date),
        simulated: false,
        distortion: None,
        completed: count(&result["completed_requests"]),
        failures: Vec::new(),
        values: values(result),
    };
    reading.check_counts(reading.key.requests, count(&result["failed_requests"]), None);
    reading.drop_not_finite();
    reading
}

fn size(params: &Value) -> Option<String> {
    let (width, height) = (positive(&params["width"])?, positive(&params["height"])?);
    Some(format!("{width}x{height}_steps{}", count(&params["num-inference-steps"])))
}

fn values(result: &Value) -> Values {
    let mut values = Values::new();
    for (theirs, ours, factor) in METRICS {
        if let Some(value) = result.get(theirs) {
            values.insert(ours.to_owned(), number(value).unwrap_or(f64::NAN) * factor);
        }
    }
    for (theirs, ours, factor) in MEMORY {
        values.extend(positive(&result[theirs]).map(|mb| (ours.to_owned(), mb * factor)));
    }
    let memory = positive(&result["peak_memory_mb_max"]);
    values.extend(memory.map(|mb| ("peak_gpu_memory_mb".to_owned(), mb)));
    values
}
