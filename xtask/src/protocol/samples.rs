//! Samples of any encoding and rate, as one channel of 16 bits.

use std::borrow::Cow;

use anyhow::Result;
use resampler::{Attenuation, Latency, ResamplerFir};

use crate::record::wav_header::{self, Encoding};

/// Little-endian, as nearly every server sends it.
pub type Sample = [u8; 2];

/// What transcribers are trained on.
pub const SPEECH_RATE: u32 = 16_000;

/// From −1 to 1. The top two bytes of an integer sample are all that the gate looks at.
pub fn level(encoding: Encoding, sample: &[u8]) -> f32 {
    match (encoding, sample) {
        (Encoding::Float, &[a, b, c, d]) => f32::from_le_bytes([a, b, c, d]),
        (_, &[.., low, high]) => f32::from(i16::from_le_bytes([low, high])) / 32768.0,
        _ => 0.0,
    }
}

/// The mean of each frame's channels.
pub fn mono(encoding: Encoding, frame_bytes: usize, frames: &[u8]) -> Cow<'_, [Sample]> {
    if frame_bytes == size_of::<Sample>() {
        return frames.as_chunks().0.into();
    }
    let channels = (frame_bytes / encoding.bytes()) as f32;
    let mean = |frame: &[u8]| {
        let sum: f32 = frame.chunks(encoding.bytes()).map(|sample| level(encoding, sample)).sum();
        ((32768.0 * sum / channels) as i16).to_le_bytes()
    };
    frames.chunks_exact(frame_bytes).map(mean).collect()
}

/// The sound of a WAV file.
pub fn at_rate(file: &[u8], wanted: u32) -> Result<Vec<i16>> {
    let header = wav_header::of_file(file)?;
    let frames = &file[header.length..][..header.sound_bytes(file.len())];
    let (rate, samples) = (header.sample_rate, mono(header.encoding, header.frame_bytes(), frames));
    let samples = samples.iter().map(|sample| i16::from_le_bytes(*sample));
    if rate == wanted { Ok(samples.collect()) } else { resample(samples, rate, wanted) }
}

fn resample(
    samples: impl ExactSizeIterator<Item = i16>,
    rate: u32,
    wanted: u32,
) -> Result<Vec<i16>> {
    let mut filter =
        ResamplerFir::new_from_hz(1, rate, wanted, Latency::Sample32, Attenuation::Db60);
    let length = samples.len() * wanted as usize / rate as usize;
    // Silence at both ends centres the filter on the first sample, and lets it reach the last.
    let silence = |times| std::iter::repeat_n(0.0, times * filter.delay());
    let input = Vec::from_iter(silence(1).chain(samples.map(f32::from)).chain(silence(2)));
    let (mut rest, mut block, mut output) =
        (&input[..], vec![0.0; filter.buffer_size_output()], Vec::new());
    while !rest.is_empty() {
        let (taken, made) = filter.resample(rest, &mut block)?;
        output.extend(block[..made].iter().map(|level| level.round() as i16));
        rest = &rest[taken..];
    }
    output.truncate(length);
    Ok(output)
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use super::*;
    use crate::record::{AudioFormat, RateSource, wav_file};

    /// A second of stereo floats, of which only the left has the tone.
    fn resampled(sample_rate: u32, hertz: f32) -> Vec<i16> {
        let frame =
            |n| [(TAU * hertz * n as f32 / sample_rate as f32).sin(), 0.0].map(f32::to_le_bytes);
        let samples = Vec::from_iter((0..sample_rate).flat_map(frame).flatten());
        let format = AudioFormat { sample_rate, channels: 2, rate_from: RateSource::Case };
        at_rate(&wav_file(format, 4, true, &samples), SPEECH_RATE).unwrap()
    }

    #[test]
    fn a_tone_keeps_its_length_pitch_and_phase_at_any_rate_and_one_too_high_is_gone() {
        for rate in [8_000, 16_000, 22_050, 24_000, 44_100, 48_000, 384_000] {
            let samples = resampled(rate, 50.0);
            assert_eq!(samples.len(), 16_000);
            for (n, sample) in samples.into_iter().enumerate().take(15_900).skip(100) {
                let expected = 16_384.0 * (TAU * 50.0 * n as f32 / 16e3).sin();
                assert!((f32::from(sample) - expected).abs() < 700.0, "{rate}: {n} is {sample}");
            }
        }
        assert!(resampled(48_000, 10_000.0)[100..15_900].iter().all(|sample| sample.abs() < 50));
    }
}
