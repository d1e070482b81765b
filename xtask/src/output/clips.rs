//! A cell's worst requests as a listener heard them, small enough to put on a page.

use std::ops::Range;

use crate::metrics::Playback;
use crate::protocol::{SPEECH_RATE, at_rate};
use crate::record::{EXCERPTS, Excerpt, RunFolder};
use crate::report::html::{Clip, ClipPair};

/// At a byte a sample this is 140 s, and 3 MB of the page.
const MAX_SAMPLES: usize = 2_240_000;
const LONGEST_MS: f64 = 30_000.0;
/// How much is heard before a stall that lies too far in for that.
const RUN_UP_MS: f64 = 10_000.0;

pub struct ClipReader<'a> {
    folder: &'a RunFolder,
    samples_left: usize,
}

impl<'a> ClipReader<'a> {
    pub fn new(folder: &'a RunFolder) -> Self {
        Self { folder, samples_left: MAX_SAMPLES }
    }

    /// As many as are in the folder and still fit.
    pub fn of_cell(&mut self, cell: &str) -> Vec<ClipPair> {
        (0..EXCERPTS).map_while(|rank| self.pair(cell, rank)).collect()
    }

    fn pair(&mut self, cell: &str, rank: usize) -> Option<ClipPair> {
        // A cancelled job is about to be killed.
        if self.samples_left == 0 || crate::interrupt::signal().is_some() {
            return None;
        }
        let read = |is_base| clip(self.folder.excerpt(cell, is_base, rank).ok()?);
        let now = read(false)?;
        let base =
            read(true).filter(|base| base.excerpt.request.index == now.excerpt.request.index);
        let samples: usize = base.iter().chain([&now]).map(|clip| clip.samples.len()).sum();
        let fits = samples <= self.samples_left;
        self.samples_left = self.samples_left.saturating_sub(samples);
        fits.then_some(ClipPair { now, base })
    }
}

fn clip((excerpt, wav): (Excerpt, Vec<u8>)) -> Option<Clip> {
    let (playback, sound) =
        (Playback::of(&excerpt.request.response)?, at_rate(&wav, SPEECH_RATE).ok()?);
    let lengths = playback.resumed_ms.iter().zip(&playback.stalls_ms);
    let since_first = |at_ms: f64| at_ms - playback.first_ms;
    let stalls =
        Vec::from_iter(lengths.map(|(end, length)| since_first(end - length)..since_first(*end)));
    // The stored file may hold only the start of a long answer.
    let stored_ms = sound.len() as f64 * 1000.0 / f64::from(SPEECH_RATE);
    let end_ms = stalls
        .iter()
        .fold(stored_ms, |end, stall| if stall.start < end { end + length(stall) } else { end });
    let span_ms = span(&stalls, end_ms);
    Some(Clip { samples: with_stalls(&sound, &stalls, &span_ms), span_ms, stalls, excerpt })
}

/// From the start, unless that would miss the longest stall.
fn span(stalls: &[Range<f64>], end_ms: f64) -> Range<f64> {
    let longest =
        stalls.iter().filter(|it| it.start < end_ms).max_by(|a, b| length(a).total_cmp(&length(b)));
    let late = longest.filter(|stall| stall.end > LONGEST_MS);
    let start = late.map_or(0.0, |stall| (stall.start - RUN_UP_MS).max(0.0));
    start..end_ms.min(start + LONGEST_MS)
}

fn with_stalls(sound: &[i16], stalls: &[Range<f64>], span_ms: &Range<f64>) -> Vec<i16> {
    let count = |ms: f64| (ms * f64::from(SPEECH_RATE) / 1000.0).round() as usize;
    let (mut stalls, mut stalled_ms) = (stalls.iter().peekable(), 0.0);
    let sample = |position: usize| {
        let at_ms = span_ms.start + position as f64 * 1000.0 / f64::from(SPEECH_RATE);
        while let Some(past) = stalls.next_if(|stall| stall.end <= at_ms) {
            stalled_ms += length(past);
        }
        let is_stalled = stalls.peek().is_some_and(|stall| stall.start <= at_ms);
        if is_stalled { 0 } else { sound.get(count(at_ms - stalled_ms)).copied().unwrap_or(0) }
    };
    (0..count(length(span_ms).min(LONGEST_MS))).map(sample).collect()
}

fn length(span: &Range<f64>) -> f64 {
    span.end - span.start
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_is_silence_that_loses_no_sound_and_a_late_one_is_in_the_clip() {
        let sound = Vec::from_iter(1..=48);
        let heard = with_stalls(&sound, &[1.0..3.0, 4.0..5.0], &(0.0..6.0));
        assert_eq!(
            heard,
            [&sound[..16], &[0; 32], &sound[16..32], &[0; 16], &sound[32..]].concat()
        );
        assert_eq!(span(&[1e3..1.1e3, 50e3..51e3], 60e3), 40e3..60e3);
        assert_eq!(span(&[1e3..3e3, 50e3..51e3], 60e3), 0.0..30e3);
    }
}
