//! The lists of `--save-detailed`: an entry for each request, in the order sent, with times in seconds.

use serde_json::{Value, json};

use super::{Benchmark, Fields};
use crate::metrics::{self, Playback};
use crate::record::{RequestRecord, Response};

/// What a request did not show is null.
pub fn of(run: &Benchmark) -> Fields {
    let outputs = run.workload.outputs();
    let each = |field: &dyn Fn(&RequestRecord) -> Value| run.measured().map(field).collect();
    let output_tokens = |request: &RequestRecord| match request.failure() {
        None if outputs.text => json!(request.response.output_tokens),
        _ => json!(0),
    };
    let mut fields = vec![
        ("input_lens", each(&|r| json!(r.response.input_tokens))),
        ("output_lens", each(&output_tokens)),
        ("start_times", each(&|r| json!(seconds(r.sent_ms)))),
        ("queue_times", each(&|r| json!(seconds(run.queue_ms(r))))),
        ("latencies", each(&|r| json!(seconds(r.response.end_ms)))),
        ("ttfts", each(&|r| json!(r.response.text_chunks.first().map(|c| seconds(c.at_ms))))),
        ("itls", each(&|r| metrics::itls_ms(&r.response).into_iter().map(seconds).collect())),
        ("generated_texts", each(&|r| json!(r.response.text))),
        ("errors", each(&|r| json!(r.failure().unwrap_or_default()))),
    ];
    if outputs.audio {
        let heard = |ms: fn(Playback) -> f64| {
            each(&|r| json!(Playback::of(&r.response).map(ms).map(seconds)))
        };
        fields.extend([
            ("audio_ttfps", heard(|playback| playback.first_ms)),
            ("audio_durations", heard(|playback| playback.duration_ms)),
            ("audio_underruns", heard(|playback| playback.underrun_ms())),
            ("audio_rtfs", each(&|r| json!(metrics::audio_rtf(&r.response)))),
            (
                "audio_chunk_times",
                each(&|r| r.response.audio_chunks.iter().map(|c| seconds(c.at_ms)).collect()),
            ),
            ("audio_chunk_durations", each(&|r| chunk_durations(&r.response))),
        ]);
    }
    fields
}

fn chunk_durations(response: &Response) -> Value {
    let rate = response.audio_format.map(|format| f64::from(format.sample_rate));
    response.audio_chunks.iter().map(|chunk| rate.map(|rate| chunk.samples as f64 / rate)).collect()
}

fn seconds(ms: f64) -> f64 {
    ms / 1000.0
}
