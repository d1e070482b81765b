//! Audio as it arrives: headers set aside, samples counted, checked and hashed.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};

use super::listener::Listener;
use super::samples::{level, mono};
use super::sniff::Sniffer;
use crate::config::Workload;
use crate::record::wav_header::{self as wav, Encoding, Header};
use crate::record::{AudioChunk, AudioFormat, Fingerprint, RateSource, Recording, Response};

const DEFAULT_SAMPLE_RATE: u32 = 24_000;
/// −80 dBFS: three steps of a 16-bit sample.
const SILENCE: f32 = 1e-4;
const CHANGED: &str = "the audio changed its format mid-stream";
const CUT_SHORT: &str = "the audio is shorter than its WAV header says";

pub struct Track {
    format: AudioFormat,
    encoding: Encoding,
    chunks: Vec<AudioChunk>,
    /// The start of an unfinished frame.
    pending: Vec<u8>,
    /// The start of a header, or of what may be one.
    held: Vec<u8>,
    /// How many of those were taken for samples meanwhile.
    counted: usize,
    container: Container,
    /// Bytes of samples that the last header promised, and that have not come yet.
    owed: usize,
    /// Bytes that follow those, and are not samples.
    trailer: usize,
    audible: bool,
    /// Made with the first samples, when their rate is settled.
    listener: Option<Listener>,
    terminal_samples: Option<u64>,
    pub recording: Option<Box<Recording>>,
    /// Hashing costs as much as all else that is done with a chunk.
    pub is_hashed: bool,
}

enum Container {
    Unknown,
    /// One file, or one after another.
    Wav,
    Raw(Sniffer),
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
            held: Vec::new(),
            counted: 0,
            container: Container::Unknown,
            owed: 0,
            trailer: 0,
            audible: false,
            listener: None,
            terminal_samples: None,
            recording: None,
            is_hashed: true,
        }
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

    /// The next bytes of one stream: raw samples, or WAV files, however the reads cut them.
    pub fn push_stream(&mut self, at_ms: f64, bytes: &[u8]) -> Result<()> {
        let mut bytes = Cow::Borrowed(bytes);
        if !self.held.is_empty() {
            self.held.extend_from_slice(&bytes);
            bytes = std::mem::take(&mut self.held).into();
        }
        if matches!(self.container, Container::Unknown) && !could_open_file(&bytes) {
            self.container = Container::Raw(Sniffer::default());
        }
        let (mut at, mut counted) = (0, std::mem::take(&mut self.counted));
        loop {
            let start = at + self.samples_before_header(&bytes[at..]);
            // A few bytes that look like a header's first wait only where a file could end.
            let waits =
                start + 4 <= bytes.len() || start >= counted && self.could_end(start - counted);
            let end = if waits { start.max(counted) } else { bytes.len() };
            self.take_body(at_ms, &bytes[counted..end])?;
            let Some(header) = wav::header(&bytes[start..])? else {
                self.counted = end - start;
                self.held = if start == 0 { bytes.into_owned() } else { bytes[start..].to_vec() };
                return Ok(());
            };
            ensure!(end == start, CUT_SHORT);
            self.check_whole()?;
            self.adopt(header)?;
            at = start + header.length;
            counted = at;
        }
    }

    fn samples_before_header(&self, bytes: &[u8]) -> usize {
        match self.container {
            Container::Unknown => 0,
            Container::Raw(_) => bytes.len(),
            Container::Wav => wav::next_start(bytes).unwrap_or(bytes.len()),
        }
    }

    fn could_end(&self, after_bytes: usize) -> bool {
        let is_between_frames =
            (self.pending.len() + after_bytes).is_multiple_of(self.frame_bytes());
        after_bytes >= self.owed && (is_between_frames || self.trailer > 0)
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
        Ok(samples)
    }

    pub fn finish(&mut self, at_ms: f64) -> Result<()> {
        if self.held.len() < 4 && matches!(self.container, Container::Wav) {
            let last = std::mem::take(&mut self.held);
            self.take_body(at_ms, &last[self.counted..])?;
        }
        if let Container::Raw(sniffer) = &self.container
            && let Some(format) = sniffer.other_format()
        {
            bail!("the audio is {format}; ask for pcm or wav");
        }
        ensure!(!self.chunks.is_empty(), "no audio");
        ensure!(self.held.is_empty(), "a WAV header is cut short");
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
        response.sound = self.listener.map(|listener| Box::new(listener.finish()));
        response.recording = self.recording.filter(|_| response.audio_format.is_some());
    }

    fn frame_bytes(&self) -> usize {
        self.encoding.bytes() * usize::from(self.format.channels)
    }

    fn adopt(&mut self, header: Header) -> Result<()> {
        ensure!(self.encoding == header.encoding || self.chunks.is_empty(), CHANGED);
        (self.encoding, self.container) = (header.encoding, Container::Wav);
        (self.owed, self.trailer) = (header.declared.unwrap_or(0), header.trailer);
        self.declare(Some(header.sample_rate), Some(header.channels))
    }

    /// What comes past a file's end is more samples: a stream's header may cover only its start.
    fn take_body(&mut self, at_ms: f64, bytes: &[u8]) -> Result<()> {
        if let Container::Raw(sniffer) = &mut self.container {
            sniffer.take(bytes);
        }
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
            hash: if self.is_hashed { Fingerprint::of(whole) } else { Fingerprint::default() },
        });
        let mono = mono(self.encoding, frame, whole);
        self.listener.get_or_insert_with(|| Listener::new(self.format.sample_rate)).hear(&mono);
        if let Some(recording) = &mut self.recording {
            recording.sample_bytes = self.encoding.bytes() as u16;
            recording.is_float = self.encoding == Encoding::Float;
            recording.unsaved.extend_from_slice(whole);
        }
        Ok(())
    }
}

fn could_open_file(bytes: &[u8]) -> bool {
    bytes.iter().zip(b"RIFF").all(|(a, b)| a == b)
}
