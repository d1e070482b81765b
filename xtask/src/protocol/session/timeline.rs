//! A turn's times, with the user's own taken out.
//!
//! A server may answer long speech in parts, and marks none of them. A later answer is told from
//! the one before by its text, which starts anew after its input's end and before its audio.

use std::ops::Range;

use anyhow::{Result, ensure};

use crate::record::Response;

/// Text that came this shortly before an input's end was still going on.
const QUIET_MS: f64 = 200.0;

#[derive(Debug, Default, PartialEq)]
pub struct Timeline {
    /// The time before the first input ended, and each wait of a finished server for the next.
    waits: Vec<Range<f64>>,
    /// To the first audio of each answer that can be told apart, from the end of its own input.
    pub answers_ms: Vec<f64>,
}

impl Timeline {
    /// No output may be earlier than the first of `input_ends`.
    pub fn new(input_ends: &[f64], response: &Response) -> Self {
        let texts = Vec::from_iter(response.text_chunks.iter().map(|chunk| chunk.at_ms));
        let audios = Vec::from_iter(response.audio_chunks.iter().map(|chunk| chunk.at_ms));
        let around = |times: &[f64], at: f64| {
            let later = times.partition_point(|time| *time < at);
            (later.checked_sub(1).map(|before| times[before]), times.get(later).copied())
        };
        let mut timeline = Self::default();
        for &end in input_ends {
            let ((last_text, next_text), (last_audio, next_audio)) =
                (around(&texts, end), around(&audios, end));
            let idle_since = match timeline.waits.last() {
                None => Some(0.0),
                Some(wait) => {
                    let starts_anew =
                        next_audio.is_none_or(|audio| next_text.is_some_and(|text| text <= audio));
                    let text = last_text.filter(|text| end - text >= QUIET_MS && starts_anew);
                    text.zip(last_audio.filter(|audio| *audio >= wait.end))
                        .map(|(text, audio)| text.max(audio))
                }
            };
            if let Some(since) = idle_since {
                timeline.waits.push(since..end);
                timeline.answers_ms.extend(next_audio.map(|audio| audio - end));
            }
        }
        timeline
    }

    /// The waiting up to a moment.
    pub fn untimed_ms(&self, at_ms: f64) -> f64 {
        self.waits.iter().map(|wait| (at_ms.min(wait.end) - wait.start).max(0.0)).sum()
    }

    /// To the microsecond, and never negative.
    pub fn timed(&self, at_ms: f64) -> f64 {
        ((at_ms - self.untimed_ms(at_ms)).max(0.0) * 1000.0).round() / 1000.0
    }
}

/// `signs` are the other moments at which the server took the input for ended.
pub fn check_order(input_ends: &[f64], response: &Response, signs: [Option<f64>; 2]) -> Result<()> {
    let firsts = [
        response.text_chunks.first().map(|it| it.at_ms),
        response.audio_chunks.first().map(|it| it.at_ms),
    ];
    let is_after = |end: &f64| firsts.iter().chain(&signs).flatten().all(|first| first > end);
    ensure!(
        input_ends.first().is_some_and(is_after),
        "the server answered before the speech ended; with VAD, use recordings without long pauses or a quiet end"
    );
    Ok(())
}
