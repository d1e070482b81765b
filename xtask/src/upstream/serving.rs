//! A result of `vllm bench serve [--omni]`.

use serde_json::Value;

use super::json::{count, number, positive, text};
use super::name::{self, Name};
use super::reading::{Key, Reading};
use crate::config::{Backend, Makes};
use crate::metrics::{self, Outputs};
use crate::record::Values;

pub fn is_one(result: &Value) -> bool {
    let has = |key: &str| result.get(key).is_some();
    has("completed") && (has("num_prompts") || has("request_throughput"))
}

/// `asked` is the number of requests that the name of its file implies.
pub fn read(result: &Value, name: Option<&Name>, asked: Option<u32>) -> Reading {
    let key = key(result, name);
    let is_speech = key
        .backend
        .as_deref()
        .and_then(Backend::named)
        .is_some_and(|it| it.makes() == Makes::Audio);
    let has = |key: &str| positive(&result[key]).is_some();
    let outputs = Outputs {
        stages: false,
        probe: None,
        text: !is_speech
            && (has("total_output_tokens")
                || has("median_ttft_ms")
                || !key.audio && key.backend.as_deref().is_none_or(makes_text)),
        audio: key.audio,
        ..drawn_by(key.backend.as_deref().unwrap_or_default())
    };
    let mut reading = Reading {
        key,
        date: result["date"].as_str().and_then(name::date).or(name.and_then(|name| name.date)),
        simulated: result["simulated"] == true || result["simulated"] == "true",
        completed: count(&result["completed"]),
        failures: Vec::new(),
        distortion: result["client_distortion"].as_str().map(str::to_owned),
        values: values(result, outputs, is_speech),
    };
    let listed = result["errors"].as_array().map(|each| each.len() as u32);
    let sent = Some(reading.key.requests).filter(|stated| *stated > 0).or(listed).or(asked);
    reading.check_counts(sent.unwrap_or(0), count(&result["failed"]), first_error(result));
    if let Some(loss) = lost_output(result, &reading) {
        reading.fail(loss);
    }
    reading.drop_not_finite();
    reading
}

/// Upstream names its image and video backends by their paths.
pub fn makes_text(backend: &str) -> bool {
    !["speech", "image", "video", "diffusion"].iter().any(|kind| backend.contains(kind))
}

pub fn drawn_by(backend: &str) -> Outputs {
    let video = backend.contains("video");
    let image = !video && (backend.contains("image") || backend.contains("diffusion"));
    Outputs { image, video, ..Outputs::default() }
}

/// After a crash the file is all zeros, and only its name says which cell it was.
fn key(result: &Value, name: Option<&Name>) -> Key {
    let backend = text(&result["backend"]).or_else(|| text(&result["endpoint_type"]));
    let is = |known: Backend| backend.as_deref() == Some(known.name());
    let audio_came =
        ["total_audio_duration_s", "audio_throughput", "mean_audio_ttfp_ms", "mean_audio_rtf"]
            .iter()
            .any(|key| positive(&result[key]).is_some());
    let nothing_came = count(&result["completed"]) == 0;
    let stated = Key {
        model: text(&result["model_id"]),
        test: name.map(|name| name.test.clone()),
        dataset: name.map(|name| name.dataset.clone()),
        case: None,
        variant: None,
        concurrency: Some(count(&result["max_concurrency"])).filter(|limit| *limit > 0),
        rate: positive(&result["request_rate"]),
        requests: count(&result["num_prompts"]),
        audio: audio_came || is(Backend::Speech) || is(Backend::OmniChat) && nothing_came,
        backend,
    };
    match name.filter(|_| stated.requests == 0) {
        Some(&Name { concurrency, rate, requests, .. }) => {
            Key { concurrency, rate, requests, ..stated }
        }
        None => stated,
    }
}

/// Only what these outputs can have: upstream stores the rest as 0.
fn values(result: &Value, outputs: Outputs, is_speech: bool) -> Values {
    let applies = |name: &str| metrics::look_up(name).is_some_and(|e| e.is_produced_by(outputs));
    let fields = result.as_object().into_iter().flatten();
    let mut values: Values = fields
        .clone()
        .filter(|(name, _)| applies(name))
        .map(|(name, value)| (name.clone(), number(value).unwrap_or(f64::NAN)))
        .collect();
    if outputs.image || outputs.video {
        // The server's own figures are saved as 0 when it gave none.
        values.retain(|name, value| {
            *value != 0.0 || name.contains("e2el") || name == "request_throughput"
        });
    }
    if is_speech {
        // Older releases copy a speech request's TTFP into its TTFT, and save only that by default.
        for (name, value) in fields {
            if let Some((statistic, ms)) = name.strip_suffix("_ttft_ms").zip(positive(value)) {
                values.entry(format!("{statistic}_audio_ttfp_ms")).or_insert(ms);
            }
        }
    } else {
        // Underrun is measured for speech alone.
        values.retain(|name, value| !name.ends_with("_audio_underrun_s") || *value != 0.0);
    }
    for (total, mean) in [
        ("total_audio_duration_s", "mean_audio_duration_s"),
        ("total_output_tokens", "mean_output_tokens"),
        ("total_video_duration_s", "mean_video_duration_s"),
        ("total_video_frames", "mean_video_frames"),
    ] {
        let amounts = positive(&result[total]).zip(positive(&result["completed"]));
        if let Some((total, completed)) = amounts.filter(|_| applies(mean)) {
            values.entry(mean.to_owned()).or_insert(total / completed);
        }
    }
    values.extend(
        positive(&result["mean_peak_memory_mb"]).map(|mb| ("peak_gpu_memory_mb".to_owned(), mb)),
    );
    values
}

/// Upstream counts an answer without its audio as a success that took no time.
fn lost_output(result: &Value, reading: &Reading) -> Option<&'static str> {
    let is_zero = |key: &str| number(&result[key]) == Some(0.0);
    let backend = reading.key.backend.as_deref().unwrap_or_default();
    if !reading.key.audio {
        let lost = backend.contains("image") && is_zero("total_images")
            || backend.contains("video") && is_zero("total_video_frames");
        return lost.then_some("the requests completed, but no image or video came");
    }
    if is_zero("total_audio_duration_s") {
        return Some("the requests completed, but no audio came");
    }
    let has_zero = reading.values.iter().any(|(name, value)| {
        let series = ["_audio_ttfp_ms", "_audio_rtf", "_audio_duration_s"];
        *value == 0.0 && !name.starts_with("std_") && series.iter().any(|end| name.ends_with(end))
    });
    let timed = number(&result["num_audio_ttfp_samples"]);
    (has_zero || timed.is_some_and(|timed| timed < f64::from(reading.completed)))
        .then_some("some requests brought no audio, which upstream counts as taking no time")
}

/// A traceback ends with what went wrong.
fn first_error(result: &Value) -> Option<String> {
    let mut errors = result["errors"].as_array()?.iter().filter_map(Value::as_str);
    text(&errors.find_map(|error| error.trim().lines().next_back())?.trim().into())
}
