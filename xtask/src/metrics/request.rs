//! Text and speech metrics, as `vllm bench serve --omni` defines them.

use super::Aspect::Stutter;
use super::Direction::{Higher, Lower, Neither};
use super::Playback;
use super::definition::Formula::{EachRequest, Observed, Pooled, Total};
use super::definition::Needs::{Audio, Limits, Nothing, Text};
use super::definition::{Definition, define};
use crate::record::Response;

/// A request plays continuously when it stalls for no longer than this in all.
const CONTINUITY_LIMIT_MS: f64 = 100.0;

/// All the time that a cell costs: prompts, warm-up, requests and scoring.
pub const CELL_TIME: &str = "cell_time_s";

#[rustfmt::skip]
pub(super) const TABLE: &[Definition] = &[
    define("ttft_ms", "ms", Lower, Text, EachRequest(|r| ttft_ms(&r.response))),
    define("tpot_ms", "ms", Lower, Text, EachRequest(|r| tpot_ms(&r.response))),
    define("itl_ms", "ms", Lower, Text, Pooled(|r| itls_ms(&r.response))),
    define("e2el_ms", "ms", Lower, Nothing, EachRequest(|r| Some(r.response.end_ms))),
    define("tokens_per_s", "tok/s", Higher, Text, EachRequest(|r| tokens_per_s(&r.response))),
    define("input_tokens", "tok", Neither, Text, EachRequest(|r| r.response.input_tokens.map(f64::from))),
    define("output_tokens", "tok", Neither, Text, EachRequest(|r| r.response.output_tokens.map(f64::from))),
    define("send_lag_ms", "ms", Lower, Nothing, EachRequest(|r| Some(r.sent_ms - r.scheduled_ms?))).floor(10.0),

    define("audio_ttfp_ms", "ms", Lower, Audio, EachRequest(|r| Some(Playback::of(&r.response)?.first_ms))),
    define("audio_rtf", "", Lower, Audio, EachRequest(|r| audio_rtf(&r.response))),
    define("audio_duration_s", "s", Neither, Audio, EachRequest(|r| audio_duration_s(&r.response))),
    define("audio_underrun_s", "s", Lower, Audio, EachRequest(|r| Some(Playback::of(&r.response)?.underrun_ms() / 1000.0))).floor(0.1).about(Stutter),
    define("playback_start_ms", "ms", Lower, Audio, EachRequest(|r| Some(Playback::of(&r.response)?.start_ms()))),
    define("audio_continuity_ok_rate", "", Higher, Audio, Total(|b| b.share(is_continuous))).floor(0.05),

    define("request_throughput", "req/s", Higher, Nothing, Total(|b| b.per_second(|_| Some(1.0)))),
    define("output_throughput", "tok/s", Higher, Text, Total(|b| b.per_second(|r| r.output_tokens.map(f64::from)))),
    define("total_token_throughput", "tok/s", Higher, Text, Total(|b| b.per_second(|r| Some(f64::from(r.input_tokens?) + f64::from(r.output_tokens?))))),
    define("audio_throughput", "×", Higher, Audio, Total(|b| b.per_second(audio_duration_s))),
    define("duration", "s", Lower, Nothing, Total(|b| Some(b.duration_s))),

    define(CELL_TIME, "s", Lower, Nothing, Observed),
    define("startup_s", "s", Lower, Nothing, Observed),
    define("loaded_gpu_memory_mb", "MiB", Lower, Nothing, Observed),
    define("loaded_host_memory_mb", "MiB", Lower, Nothing, Observed),
    define("peak_gpu_memory_mb", "MiB", Lower, Nothing, Observed),
    define("peak_host_memory_mb", "MiB", Lower, Nothing, Observed),

    // Their floors make zero a valid value, and a bad one.
    define("request_goodput", "req/s", Higher, Limits, Observed).floor(0.001),
    define("goodput_rate", "", Higher, Limits, Observed).floor(0.05),
];

fn ttft_ms(response: &Response) -> Option<f64> {
    Some(response.text_chunks.first()?.at_ms)
}

/// Absent for one token, and for a reply that came in one piece: neither shows a pace.
pub fn tpot_ms(response: &Response) -> Option<f64> {
    let span = response.text_chunks.last()?.at_ms - ttft_ms(response)?;
    let steps = response.output_tokens?.checked_sub(1)?;
    (steps > 0 && span > 0.0).then(|| span / f64::from(steps))
}

/// An event with k tokens gives k gaps that share its wait; a first event gives k − 1 zeros.
pub fn itls_ms(response: &Response) -> Vec<f64> {
    let mut gaps = Vec::new();
    let mut previous = None;
    for chunk in &response.text_chunks {
        let tokens = chunk.tokens.unwrap_or(1).max(1) as usize;
        gaps.extend(match previous {
            None => std::iter::repeat_n(0.0, tokens - 1),
            Some(at_ms) => std::iter::repeat_n((chunk.at_ms - at_ms) / tokens as f64, tokens),
        });
        previous = Some(chunk.at_ms);
    }
    gaps
}

/// From sending to the last text, so that audio which follows does not count against it.
fn tokens_per_s(response: &Response) -> Option<f64> {
    Some(f64::from(response.output_tokens?) * 1000.0 / response.text_chunks.last()?.at_ms)
}

pub fn audio_duration_s(response: &Response) -> Option<f64> {
    Some(Playback::of(response)?.duration_ms / 1000.0)
}

/// Speech runs to the end of the body; chat, whose text may go on, to its last audio.
pub fn audio_rtf(response: &Response) -> Option<f64> {
    let playback = Playback::of(response)?;
    let end_ms = if response.text_chunks.is_empty() { response.end_ms } else { playback.last_ms };
    Some(end_ms / playback.duration_ms)
}

fn is_continuous(response: &Response) -> Option<bool> {
    Some(Playback::of(response)?.underrun_ms() <= CONTINUITY_LIMIT_MS)
}
