//! The sound of the simulated voice: a rising scale, as 16-bit mono samples.

use std::f64::consts::TAU;
use std::ops::Range;

const FRAME_SECONDS: f64 = 0.08;
const WORD_SECONDS: f64 = 0.3;
const FRAMES_PER_NOTE: usize = 4;
/// Whole cycles in a frame, so that frames join without a click.
const NOTE_CYCLES: [u32; 7] = [21, 24, 26, 28, 31, 35, 40];

pub struct Voice {
    /// One frame of each note. Copying these keeps a debug build on time.
    notes: [Vec<u8>; 7],
}

impl Voice {
    pub fn new(sample_rate: u32) -> Self {
        let samples = (f64::from(sample_rate) * FRAME_SECONDS).round();
        let note = |cycles: u32| {
            let phase = |index: u32| TAU * f64::from(cycles) * f64::from(index) / samples;
            let level = |index| (phase(index).sin() * 8000.0) as i16;
            (0..samples as u32).flat_map(|index| level(index).to_le_bytes()).collect()
        };
        Self { notes: NOTE_CYCLES.map(note) }
    }

    pub fn pcm(&self, frames: Range<usize>) -> Vec<u8> {
        let note = |frame: usize| &self.notes[frame / FRAMES_PER_NOTE % self.notes.len()][..];
        frames.map(note).collect::<Vec<_>>().concat()
    }

    pub fn samples_per_frame(&self) -> usize {
        self.notes[0].len() / 2
    }
}

/// The codec frames that it takes to say so many words.
pub fn frames_for(words: usize, output_scale: f64) -> usize {
    ((words as f64 * (WORD_SECONDS / FRAME_SECONDS) * output_scale).round() as usize).max(1)
}

pub fn wav_file(sample_rate: u32, pcm: &[u8]) -> Vec<u8> {
    [&wav_header(sample_rate, pcm.len() as u32), pcm].concat()
}

/// A stream of unknown length passes `u32::MAX`, which both size fields then hold.
pub fn wav_header(sample_rate: u32, data_bytes: u32) -> Vec<u8> {
    let (integer_pcm, channels, bytes_per_sample, bits) = (1_u16, 1_u16, 2_u16, 16_u16);
    [
        &b"RIFF"[..],
        &data_bytes.saturating_add(36).to_le_bytes(),
        b"WAVEfmt ",
        &16_u32.to_le_bytes(),
        &integer_pcm.to_le_bytes(),
        &channels.to_le_bytes(),
        &sample_rate.to_le_bytes(),
        &(sample_rate * u32::from(bytes_per_sample)).to_le_bytes(),
        &bytes_per_sample.to_le_bytes(),
        &bits.to_le_bytes(),
        b"data",
        &data_bytes.to_le_bytes(),
    ]
    .concat()
}
