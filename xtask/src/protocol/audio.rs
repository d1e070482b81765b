//! Audio as it arrives: headers set aside, samples counted, checked and hashed.

use anyhow::{Context, Result, bail, ensure};

use super::wav::{self, Encoding, Header};
use crate::config::Workload;
use crate::record::{AudioChunk, AudioFormat, Fingerprint, RateSource, Response};

const DEFAULT_SAMPLE_RATE: u32 = 24_000;
/// −80 dBFS: three steps of a 16-bit sample.
const SILENCE: f32 = 1e-4;
/// About 87 s of 16-bit audio at 24 kHz.
const LARGEST_RECORDING: usize = 4 << 20;
const CHANGED: &str = "the audio changed its format mid-stream";
const CUT_SHORT: &str = "the audio is shorter than its WAV header says";

const COMPRESSED: [(&[u8; 4], &str); 4] =
    [(b"fLaC", "FLAC"), (b"OggS", "Ogg"), (b"ID3\x03", "MP3"), (b"ID3\x04", "MP3")];

pub struct Track {
    format: AudioFormat,
    encoding: Encoding,
    chunks: Vec<AudioChunk>,
    /// The start of a stream until its header is known; then the start of an unfinished frame.
    pending: Vec<u8>,
    past_header: bool,
    /// Bytes of samples that the last header promised, and that have not come yet.
    owed: usize,
    /// Bytes that follow those, and are not samples.
    trailer: usize,
    audible: bool,
    terminal_samples: Option<u64>,
    recording: Option<Vec<u8>>,
}

impl Track {
    pub fn new(workload: &Workload) -> Self {
        let (sample_rate, rate_from) = match workload.expected_sample_rate() {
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
            owed: 0,
            trailer: 0,
            audible: false,
            terminal_samples: None,
            recording: None,
        }
    }

    pub fn keep(&mut self) {
        self.recording = Some(Vec::new());
    }

    pub fn pieces(&self) -> usize {
        self.chunks.len()
    }

    /// What the response says about its audio beats what the case assumed.
    pub fn declare(&mut self, sample_rate: Option<u32>, channels: Option<u16>) -> Result<()> {
        let rate = sample_rate.unwrap_or(self.format.sample_rate);
        let channels = channels.unwrap_or(self.format.channels);
        ensure!(rate > 0 && channels > 0, "the audio declares a rate or channel count of 0");
        let same = (rate, channels) == (self.format.sample_rate, self.format.channels);
        ensure!(same || self.chunks.is_empty(), CHANGED);
        let rate_from = sample_rate.map_or(self.format.rate_from, |_| RateSource::Response);
        self.format = AudioFormat { sample_rate: rate, channels, rate_from };
        Ok(())
    }

    /// The next bytes of one stream: raw samples, or a WAV header and then samples.
    pub fn push_stream(&mut self, at_ms: f64, bytes: &[u8]) -> Result<()> {
        if self.past_header {
            return self.take_body(at_ms, bytes);
        }
        self.pending.extend_from_slice(bytes);
        // Four bytes tell a file from raw samples, however the reads fall.
        let mut magics = COMPRESSED.iter().map(|(magic, _)| *magic).chain([b"RIFF"]);
        if self.pending.len() < 4 && magics.any(|magic| magic.starts_with(&self.pending)) {
            return Ok(());
        }
        refuse_compressed(&self.pending)?;
        if self.pending.starts_with(b"RIFF") {
            let Some(header) = wav::header(&self.pending)? else { return Ok(()) };
            self.adopt(header)?;
            self.pending.drain(..header.length);
        }
        self.past_header = true;
        let start = std::mem::take(&mut self.pending);
        self.take_body(at_ms, &start)
    }

    /// A piece that is either a WAV file of its own, or more of the stream.
    pub fn push_piece(&mut self, at_ms: f64, bytes: &[u8]) -> Result<()> {
        if bytes.starts_with(b"RIFF") {
            self.check_whole()?;
        }
        let samples = self.unwrap(bytes)?;
        self.push_stream(at_ms, samples)
    }

    /// The audio of a stream's last event, which may repeat what was streamed before it.
    pub fn push_terminal(&mut self, at_ms: f64, bytes: &[u8]) -> Result<()> {
        let samples = self.unwrap(bytes)?;
        if bytes.starts_with(b"RIFF") {
            ensure!(self.owed <= samples.len(), CUT_SHORT);
            (self.owed, self.trailer) = (0, 0);
        }
        let streamed = self.chunks.len();
        let last = &self.chunks[streamed.saturating_sub(1)..];
        let after_all = self.after(&self.chunks, samples);
        match after_all.or(self.after(last, samples).filter(|rest| rest.is_empty())) {
            Some(rest) if streamed > 0 => {
                let rest = rest.strip_prefix(&self.pending[..]).unwrap_or(rest);
                self.push_stream(at_ms, rest)?;
            }
            _ => self.push_stream(at_ms, samples)?,
        }
        self.terminal_samples = Some(self.chunks[streamed..].iter().map(|c| c.samples).sum());
        Ok(())
    }

    /// What follows `chunks`, if `samples` starts with them.
    fn after<'a>(&self, chunks: &[AudioChunk], samples: &'a [u8]) -> Option<&'a [u8]> {
        chunks.iter().try_fold(samples, |rest, chunk| {
            let (start, rest) =
                rest.split_at_checked(chunk.samples as usize * self.frame_bytes())?;
            (Fingerprint::of(start) == chunk.hash).then_some(rest)
        })
    }

    /// The samples of a piece that is a WAV file; any other piece as it is.
    fn unwrap<'a>(&mut self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        if !bytes.starts_with(b"RIFF") {
            return Ok(bytes);
        }
        let header = wav::header(bytes)?.context("a WAV header is cut short")?;
        self.adopt(header)?;
        let samples = &bytes[header.length..];
        let samples = &samples[..header.declared.unwrap_or(usize::MAX).min(samples.len())];
        self.trailer = self.trailer.saturating_sub(bytes.len() - header.length - samples.len());
        self.past_header = true;
        Ok(samples)
    }

    pub fn check(&self) -> Result<()> {
        ensure!(!self.chunks.is_empty(), "no audio");
        self.check_whole()?;
        ensure!(self.audible, "the audio is silent");
        Ok(())
    }

    fn check_whole(&self) -> Result<()> {
        ensure!(self.owed == 0, CUT_SHORT);
        ensure!(self.pending.is_empty(), "the audio ends inside a frame");
        Ok(())
    }

    pub fn store(self, response: &mut Response) {
        response.audio_format = (!self.chunks.is_empty()).then_some(self.format);
        response.audio_chunks = self.chunks;
        response.terminal_samples = self.terminal_samples;
        let recording = self.recording.filter(|samples| !samples.is_empty());
        response.recording =
            recording.map(|samples| wav::file(self.format, self.encoding, &samples));
    }

    fn frame_bytes(&self) -> usize {
        self.encoding.bytes() * usize::from(self.format.channels)
    }

    fn adopt(&mut self, header: Header) -> Result<()> {
        ensure!(self.encoding == header.encoding || self.chunks.is_empty(), CHANGED);
        self.encoding = header.encoding;
        (self.owed, self.trailer) = (header.declared.unwrap_or(0), header.trailer);
        self.declare(Some(header.sample_rate), Some(header.channels))
    }

    /// What comes past a file's end is more samples: a stream's header may cover only its start.
    fn take_body(&mut self, at_ms: f64, bytes: &[u8]) -> Result<()> {
        let (own, rest) = bytes.split_at(self.owed.min(bytes.len()));
        let (trailer, rest) = rest.split_at(self.trailer.min(rest.len()));
        self.owed -= own.len();
        self.trailer -= trailer.len();
        if self.pending.is_empty() && trailer.is_empty() {
            return self.take_frames(at_ms, bytes);
        }
        let pending = std::mem::take(&mut self.pending);
        self.take_frames(at_ms, &[&pending, own, rest].concat())
    }

    /// Leaves the start of an unfinished frame pending.
    fn take_frames(&mut self, at_ms: f64, bytes: &[u8]) -> Result<()> {
        let frame = self.frame_bytes();
        let frames = bytes.len() / frame;
        let (whole, rest) = bytes.split_at(frames * frame);
        self.pending.extend_from_slice(rest);
        if frames == 0 {
            return Ok(());
        }

        let mut levels = whole.chunks_exact(self.encoding.bytes()).map(|s| level(self.encoding, s));
        let finite = self.encoding != Encoding::Float || levels.clone().all(f32::is_finite);
        ensure!(finite, "the audio has samples that are not finite");
        self.audible = self.audible || levels.any(|level| level.abs() > SILENCE);
        self.chunks.push(AudioChunk {
            at_ms,
            samples: frames as u64,
            hash: Fingerprint::of(whole),
        });
        if let Some(recording) = &mut self.recording {
            let room = (LARGEST_RECORDING - recording.len()) / frame;
            recording.extend_from_slice(&whole[..frames.min(room) * frame]);
        }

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
    for (magic, name) in COMPRESSED {
        if start.starts_with(magic) {
            bail!("the audio is {name}; ask for pcm or wav");
        }
    }
    Ok(())
}
