//! The totals that every result has, whatever was asked for and however many requests failed.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Benchmark, Fields};
use crate::metrics;
use crate::record::{RequestRecord, Response};

/// A total is 0 when nothing of its kind came, and null when a completed request lacks its part.
pub fn of(run: &Benchmark) -> Fields {
    let completed: Vec<&Response> = run.completed().map(|request| &request.response).collect();
    let outputs = run.workload.outputs();
    let count = |is_made: bool, part: fn(&Response) -> Option<u64>| {
        json!(completed.iter().filter(|_| is_made).map(|r| part(r)).sum::<Option<u64>>())
    };
    let seconds = |is_made: bool, part: fn(&Response) -> Option<f64>| {
        let mut parts = completed.iter().filter(|_| is_made).map(|r| part(r));
        json!(parts.try_fold(0.0, |total, part| Some(total + part?)))
    };
    let samples =
        |part: fn(&Response) -> usize| json!(completed.iter().map(|r| part(r)).sum::<usize>());
    let ends = run.measured().map(|request| request.ended_ms());
    let (peak_tokens, peak_requests) = busiest_seconds(&Vec::from_iter(run.completed()));
    let mut fields = vec![
        ("duration", json!(ends.fold(0.0, f64::max) / 1000.0)),
        ("completed", json!(completed.len())),
        ("failed", json!(run.measured().count() - completed.len())),
        ("request_goodput", Value::Null),
        ("total_input_tokens", count(true, |r| r.input_tokens.map(u64::from))),
        ("total_output_tokens", count(outputs.text, |r| r.output_tokens.map(u64::from))),
        ("max_output_tokens_per_s", json!(f64::from(peak_tokens))),
        ("max_concurrent_requests", json!(peak_requests)),
        ("total_audio_duration_s", seconds(outputs.audio, metrics::audio_duration_s)),
        (
            "total_audio_frames",
            count(outputs.audio, |r| Some(r.audio_chunks.iter().map(|c| c.samples).sum())),
        ),
        ("total_images", count(outputs.image, |r| Some(r.rendering.as_ref()?.images.len() as u64))),
        ("total_video_duration_s", seconds(outputs.video, |r| r.clip()?.duration_s)),
        ("total_video_frames", count(outputs.video, |r| r.clip()?.frames.map(u64::from))),
        ("num_ttft_samples", samples(|r| r.text_chunks.len().min(1))),
        ("num_tpot_samples", samples(|r| metrics::tpot_ms(r).iter().count())),
        ("num_itl_samples", samples(|r| metrics::itls_ms(r).len())),
        ("num_audio_ttfp_samples", samples(|r| r.audio_chunks.len().min(1))),
        ("num_audio_rtf_samples", samples(|r| metrics::audio_rtf(r).iter().count())),
    ];
    fields.extend(empty_rates(run, completed.is_empty()));
    fields.extend(sound(run));
    fields
}

/// So that `check` can tell whether it is still speech.
fn sound(run: &Benchmark) -> Fields {
    let known = metrics::SOUND.into_iter().filter_map(|name| Some((name, run.values.get(name)?)));
    known.map(|(name, value)| (name, json!(value))).collect()
}

/// The rates that have no metric, because there was nothing to count.
fn empty_rates(run: &Benchmark, all_failed: bool) -> Fields {
    let outputs = run.workload.outputs();
    let rates = [
        ("request_throughput", true),
        ("output_throughput", outputs.text),
        ("audio_throughput", outputs.audio),
        ("image_throughput", outputs.image),
        ("average_pixels_per_image", outputs.image),
        ("video_throughput", outputs.video),
        // Seconds of audio transcribed each second, which no backend here does.
        ("rtfx", false),
    ];
    let empty = rates.into_iter().filter(|(_, is_made)| all_failed || !is_made);
    let mut fields: Fields = empty.map(|(key, _)| (key, json!(0.0))).collect();
    if all_failed || !outputs.text {
        // Only a server of text says how long the prompts were.
        fields.push(("total_token_throughput", json!(all_failed.then_some(0.0))));
    }
    fields
}

/// The most tokens in, and the most requests that touch, one whole second since the first was sent.
/// Requests that follow each other within a second both count, as they do upstream.
fn busiest_seconds(completed: &[&RequestRecord]) -> (u32, u32) {
    let origin_ms = completed.iter().map(|request| request.sent_ms).fold(f64::INFINITY, f64::min);
    let (mut tokens, mut requests) = (BTreeMap::<u64, u32>::new(), BTreeMap::<u64, u32>::new());
    for request in completed {
        let timed_from_ms = request.sent_ms + request.response.untimed_ms();
        let second = |at_ms: f64| ((timed_from_ms + at_ms - origin_ms) / 1000.0) as u64;
        for active in second(0.0)..=second(request.response.end_ms) {
            *requests.entry(active).or_default() += 1;
        }
        let Some(first) = request.response.text_chunks.first() else { continue };
        let mut at_ms = first.at_ms;
        for gap_ms in [0.0].into_iter().chain(metrics::itls_ms(&request.response)) {
            at_ms += gap_ms;
            *tokens.entry(second(at_ms)).or_default() += 1;
        }
    }
    let most = |counts: BTreeMap<u64, u32>| counts.into_values().max().unwrap_or(0);
    (most(tokens), most(requests))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::TextChunk;

    #[test]
    fn peaks_are_counted_in_whole_seconds_from_the_first_request() {
        let request = |sent_ms, chunks: &[(f64, u32)], end_ms| {
            let chunk = |&(at_ms, tokens)| TextChunk { at_ms, tokens: Some(tokens) };
            let text_chunks = chunks.iter().map(chunk).collect();
            let response = Response { text_chunks, end_ms, ..Default::default() };
            RequestRecord { sent_ms, response, ..Default::default() }
        };
        // Tokens come at 0.1, 0.7, 1.3 and 1.9 s, then at 1.95 and 2.5 s. No two requests overlap.
        let first = request(500.0, &[(100.0, 1), (1900.0, 3)], 1900.0);
        let second = request(2410.0, &[(40.0, 1), (590.0, 1)], 600.0);
        assert_eq!(busiest_seconds(&[&first, &second]), (3, 2));
    }
}
