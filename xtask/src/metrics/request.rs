//! The formulas for one request, as `vllm bench serve --omni` defines them.

use super::Playback;
use crate::record::Response;

/// A request plays continuously when it stalls for no longer than this in all.
const CONTINUITY_LIMIT_MS: f64 = 100.0;

pub fn ttft_ms(response: &Response) -> Option<f64> {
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
pub fn tokens_per_s(response: &Response) -> Option<f64> {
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

pub fn is_continuous(response: &Response) -> Option<bool> {
    Some(Playback::of(response)?.underrun_ms() <= CONTINUITY_LIMIT_MS)
}
