//! The simulated voice, as 16-bit mono samples, and the ear that understands it.
//!
//! It spells its text in short notes, one for each half of a byte, and then hums.

use std::array::from_fn;
use std::f64::consts::TAU;
use std::ops::Range;

const FRAME_SECONDS: f64 = 0.08;
const WORD_SECONDS: f64 = 0.3;
const NOTES_A_FRAME: usize = 8;
/// Note n has this many cycles and n more. They are whole, so that notes join without a click.
const LOWEST_CYCLES: usize = 2;
const NOTES: usize = 16;

pub struct Voice {
    /// Each note, for each place in a frame. Copying these keeps a debug build on time.
    notes: [[Vec<u8>; NOTES]; NOTES_A_FRAME],
}

impl Voice {
    pub fn new(sample_rate: u32) -> Self {
        let note = |place: usize, pitch: usize| {
            let samples = span(place, sample_rate).len();
            let phase = |index| TAU * ((LOWEST_CYCLES + pitch) * index) as f64 / samples as f64;
            (0..samples)
                .flat_map(|index| ((phase(index).sin() * 8000.0) as i16).to_le_bytes())
                .collect()
        };
        Self { notes: from_fn(|place| from_fn(|pitch| note(place, pitch))) }
    }

    pub fn pcm(&self, text: &str, frames: Range<usize>) -> Vec<u8> {
        let note = |position: usize| {
            let byte = text.as_bytes().get(position / 2).copied().unwrap_or(0);
            let pitch = if position.is_multiple_of(2) { byte >> 4 } else { byte & 15 };
            &self.notes[position % NOTES_A_FRAME][usize::from(pitch)][..]
        };
        (frames.start * NOTES_A_FRAME..frames.end * NOTES_A_FRAME)
            .map(note)
            .collect::<Vec<_>>()
            .concat()
    }

    pub fn samples_per_frame(&self) -> usize {
        self.notes.iter().map(|notes| notes[0].len() / 2).sum()
    }
}

/// What the voice spelt. Any other sound gives nonsense.
pub fn transcribe(sample_rate: u32, pcm: &[u8]) -> String {
    let samples = Vec::from_iter(pcm.as_chunks().0.iter().map(|bytes| i16::from_le_bytes(*bytes)));
    let pitch = |note: &[i16]| {
        // Each cycle has a crest and then a trough; the margin keeps a note's edges out of the count.
        let swings = note.iter().filter(|sample| sample.unsigned_abs() > 6000);
        let is_up = Vec::from_iter(swings.map(|sample| *sample > 0));
        let cycles = is_up.windows(2).filter(|pair| pair[0] && !pair[1]).count();
        cycles.saturating_sub(LOWEST_CYCLES).min(NOTES - 1) as u8
    };
    let notes = (0..).map_while(|position| samples.get(span(position, sample_rate)));
    let pitches = Vec::from_iter(notes.map(pitch));
    let bytes = pitches.as_chunks().0.iter().map(|[high, low]| high << 4 | low);
    String::from_utf8_lossy(&Vec::from_iter(bytes.filter(|byte| *byte != 0))).into_owned()
}

/// The samples of a note.
fn span(position: usize, sample_rate: u32) -> Range<usize> {
    let frame = (f64::from(sample_rate) * FRAME_SECONDS).round() as usize;
    position * frame / NOTES_A_FRAME..(position + 1) * frame / NOTES_A_FRAME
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
