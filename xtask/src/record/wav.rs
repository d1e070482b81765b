//! Samples as a whole WAV file, for a player or for a request.

use super::AudioFormat;

pub fn wav_file(format: AudioFormat, sample_bytes: u16, is_float: bool, samples: &[u8]) -> Vec<u8> {
    let tag: u16 = if is_float { 3 } else { 1 };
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
