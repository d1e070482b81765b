//! Audio as it arrives: headers set aside, samples counted, checked and hashed.

use anyhow::{Context, Result, bail, ensure};

use super::wav::{self, Encoding, Header};
use crate::config::Workload;
use crate::record::{AudioChunk, AudioFormat, RateSource, Response, file};

const DEFAULT_SAMPLE_RATE: u32 = 24_000;
/// −80 dBFS: three steps of a 16-bit sample.
const SILENCE: f32 = 1e-4;

pub struct Track {
    format: AudioFormat,
    encoding: Encoding,
    chunks: Vec<AudioChunk>,
    /// The start of a stream until its header is known; then the start of an unfinished frame.
    pending: Vec<u8>,
    past_header: bool,
    audible: bool,
}

impl Track {
    pub fn new(workload: &Workload) -> Self {
        let (sample_rate, rate_from) = match workload.sample_rate {
            Some(rate) => (rate, RateSource::Case),
            None => (DEFAULT_SAMPLE_RATE, RateSource::Default),
        };
        Self {
            format: AudioFormat {
                sample_rate,
                channels: workload.channels.unwrap_or(1),
                rate_from,
            },
            encoding: Encoding::Integer { bytes: 2 },
            chunks: Vec::new(),
            pending: Vec::new(),
            past_header: false,
            audible: false,
        }
    }

    /// What the response says about its audio beats what the case assumed.
    pub fn declare(&mut self, sample_rate: Option<u32>, channels: Option<u16>) -> Result<()> {
        let rate = sample_rate.unwrap_or(self.format.sample_rate);
        let channels = channels.unwrap_or(self.format.channels);
        ensure!(rate > 0 && channels > 0, "the audio declares a rate or channel count of 0");
        let same = (rate, channels) == (self.format.sample_rate, self.format.channels);
        ensure!(same || self.chunks.is_empty(), "the audio changed its format mid-stream");
        let rate_from = sample_rate.map_or(self.format.rate_from, |_| RateSource::Response);
        self.format = AudioFormat { sample_rate: rate, channels, rate_from };
        Ok(())
    }

    /// The next bytes of one stream: raw samples, or a WAV header and then samples.
    pub fn push_stream(&mut self, at_ms: f64, bytes: &[u8]) -> Result<()> {
        self.pending.extend_from_slice(bytes);
        if !self.past_header {
            if b"RIFF".starts_with(&self.pending) {
                return Ok(());
            }
            refuse_compressed(&self.pending)?;
            if self.pending.starts_with(b"RIFF") {
                let Some(header) = wav::header(&self.pending)? else { return Ok(()) };
                self.adopt(header)?;
                self.pending.drain(..header.length);
            }
            self.past_header = true;
        }
        self.take_frames(at_ms)
    }

    /// A piece that is either a whole WAV file of its own, or more of the stream.
    pub fn push_piece(&mut self, at_ms: f64, bytes: &[u8]) -> Result<()> {
        if !bytes.starts_with(b"RIFF") {
            return self.push_stream(at_ms, bytes);
        }
        let header = wav::header(bytes)?.context("a WAV header is cut short")?;
        self.adopt(header)?;
        let samples = &bytes[header.length..];
        let samples = &samples[..header.declared.unwrap_or(usize::MAX).min(samples.len())];
        self.past_header = true;
        self.push_stream(at_ms, samples)
    }

    pub fn check(&self) -> Result<()> {
        ensure!(!self.chunks.is_empty(), "no audio");
        ensure!(self.pending.is_empty(), "the audio ends inside a frame");
        ensure!(self.audible, "the audio is silent");
        Ok(())
    }

    pub fn store(self, response: &mut Response) {
        response.audio_format = (!self.chunks.is_empty()).then_some(self.format);
        response.audio_chunks = self.chunks;
    }

    fn adopt(&mut self, header: Header) -> Result<()> {
        self.encoding = header.encoding;
        self.declare(Some(header.sample_rate), Some(header.channels))
    }

    fn take_frames(&mut self, at_ms: f64) -> Result<()> {
        let frame = self.encoding.bytes() * usize::from(self.format.channels);
        let frames = self.pending.len() / frame;
        if frames == 0 {
            return Ok(());
        }
        let whole = &self.pending[..frames * frame];
        let mut levels = whole.chunks_exact(self.encoding.bytes()).map(|s| level(self.encoding, s));
        let finite = self.encoding != Encoding::Float || levels.clone().all(f32::is_finite);
        ensure!(finite, "the audio has samples that are not finite");
        self.audible = self.audible || levels.any(|level| level.abs() > SILENCE);
        let hash = file::digest(whole)[..16].to_owned();
        self.chunks.push(AudioChunk { at_ms, samples: frames as u64, hash });
        self.pending.drain(..frames * frame);
        Ok(())
    }
}

/// From −1 to 1. The top two bytes of an integer sample are enough to tell silence.
fn level(encoding: Encoding, sample: &[u8]) -> f32 {
    match (encoding, sample) {
        (Encoding::Float, &[a, b, c, d]) => f32::from_le_bytes([a, b, c, d]),
        (_, &[.., low, high]) => f32::from(i16::from_le_bytes([low, high])) / 32768.0,
        _ => 0.0,
    }
}

/// Counted as raw samples, a compressed file would give a wrong duration and no error.
fn refuse_compressed(start: &[u8]) -> Result<()> {
    for (magic, name) in
        [(&b"fLaC"[..], "FLAC"), (b"OggS", "Ogg"), (b"ID3\x03", "MP3"), (b"ID3\x04", "MP3")]
    {
        if start.starts_with(magic) {
            bail!("the audio is {name}; ask for pcm or wav");
        }
    }
    Ok(())
}
