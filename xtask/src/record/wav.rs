//! The format of audio, and samples as a whole WAV file, for a player or for a request.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct AudioFormat {
    pub sample_rate: u32,
    pub channels: u16,
    pub rate_from: RateSource,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RateSource {
    Response,
    Case,
    Default,
}

pub fn wav_file(format: AudioFormat, sample_bytes: u16, is_float: bool, samples: &[u8]) -> Vec<u8> {
    file(if is_float { 3 } else { 1 }, format, sample_bytes, samples)
}

/// One channel, at a byte a sample.
pub fn mu_law_file(sample_rate: u32, samples: &[u8]) -> Vec<u8> {
    file(7, AudioFormat { sample_rate, channels: 1, rate_from: RateSource::Case }, 1, samples)
}

fn file(tag: u16, format: AudioFormat, sample_bytes: u16, samples: &[u8]) -> Vec<u8> {
    let size = samples.len() as u32;
    let frame_bytes = sample_bytes.saturating_mul(format.channels);
    let padding = vec![0; samples.len() % 2];
    [
        &b"RIFF"[..],
        &(36 + size + size % 2).to_le_bytes(),
        b"WAVEfmt ",
        &16_u32.to_le_bytes(),
        &tag.to_le_bytes(),
        &format.channels.to_le_bytes(),
        &format.sample_rate.to_le_bytes(),
        &format.sample_rate.saturating_mul(frame_bytes.into()).to_le_bytes(),
        &frame_bytes.to_le_bytes(),
        &(8 * sample_bytes).to_le_bytes(),
        b"data",
        &size.to_le_bytes(),
        samples,
        &padding,
    ]
    .concat()
}
