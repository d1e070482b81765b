//! How evenly a stream's audio came: its gaps, its stalls and its last event.

use super::Aspect::Stutter;
use super::Direction::{Lower, Neither};
use super::Playback;
use super::definition::Formula::{EachRequest, Pooled};
use super::definition::Needs::Audio;
use super::definition::{Definition, define};
use crate::record::Response;

/// One chunk can take several reads. A read this close to the one before continues its chunk, and
/// a silence this short is no stall.
const SAME_CHUNK_MS: f64 = 5.0;

#[rustfmt::skip]
pub(super) const TABLE: &[Definition] = &[
    define("audio_chunk_gap_ms", "ms", Lower, Audio, Pooled(|r| chunk_gaps_ms(&r.response))),
    define("audio_stalls", "", Lower, Audio, EachRequest(|r| stalls(&r.response))).floor(1.0).about(Stutter),
    define("terminal_audio_s", "s", Neither, Audio, EachRequest(|r| terminal_audio_s(&r.response))).floor(0.1),
];

/// From the start of each chunk to the start of the next.
fn chunk_gaps_ms(response: &Response) -> Vec<f64> {
    let reads: Vec<f64> = response.audio_chunks.iter().map(|read| read.at_ms).collect();
    let chunks = reads.chunk_by(|earlier, later| later - earlier < SAME_CHUNK_MS);
    let starts: Vec<f64> = chunks.map(|reads| reads[0]).collect();
    starts.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

fn stalls(response: &Response) -> Option<f64> {
    let silences = Playback::of(response)?.stalls_ms;
    Some(silences.iter().filter(|&&ms| ms >= SAME_CHUNK_MS).count() as f64)
}

fn terminal_audio_s(response: &Response) -> Option<f64> {
    Some(response.terminal_samples? as f64 / f64::from(response.audio_format?.sample_rate))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{AudioChunk, AudioFormat, RateSource};

    #[test]
    fn the_reads_of_one_chunk_make_no_gap_and_no_stall() {
        // Arrival and length in milliseconds. The chunks start at 100, 400 and 900.
        let reads = [(100.0, 1), (102.0, 99), (400.0, 500), (401.0, 250), (404.0, 9), (900.0, 80)];
        let read = |(at_ms, samples)| AudioChunk { at_ms, samples, ..Default::default() };
        let format = AudioFormat { sample_rate: 1000, channels: 1, rate_from: RateSource::Case };
        let response = Response {
            audio_chunks: reads.map(read).to_vec(),
            audio_format: Some(format),
            ..Default::default()
        };
        assert_eq!(chunk_gaps_ms(&response), [300.0, 500.0]);
        assert_eq!(stalls(&response), Some(1.0));
    }
}
