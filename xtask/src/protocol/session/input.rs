//! What the user says in a turn, made before the clock starts.

use std::collections::HashMap;
use std::f32::consts::{PI, TAU};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::Engine;

use super::opening::{input_rate, settings};
use crate::config::{Backend, Workload};
use crate::protocol::event::BASE64;
use crate::protocol::{Body, at_rate};
use crate::record::{Fingerprint, Protocol};
use crate::workload::{Attachment, Prompt};

/// Of all the recordings of one phase, once decoded.
const MAX_SAMPLES: usize = 512 << 20;

#[derive(Clone)]
pub struct Script {
    /// Sent if the turn is its session's first.
    pub settings: Body,
    pub(super) text: Arc<str>,
    pub(super) speech: Arc<[i16]>,
    /// Makes the one made-up voice another for each prompt, or the server's caches would know it.
    stamp: Option<u32>,
}

/// Makes the scripts of one phase, which share their speech.
pub struct Scripts<'a> {
    protocol: Protocol,
    model: &'a str,
    workload: &'a Workload,
    /// By the digest of the file; the made-up voice has none.
    speeches: HashMap<Option<Fingerprint>, Arc<[i16]>>,
    samples: usize,
}

impl<'a> Scripts<'a> {
    pub fn new(protocol: Protocol, model: &'a str, workload: &'a Workload) -> Self {
        Self { protocol, model, workload, speeches: HashMap::new(), samples: 0 }
    }

    pub fn of(&mut self, prompt: &Prompt) -> Result<Script> {
        let recording = prompt.media.first().or(prompt.reference.as_ref());
        let speaks = self.workload.backend == Backend::RealtimeChat;
        let speech = if speaks { self.speech(recording)? } else { Arc::default() };
        let stamp = prompt
            .text
            .bytes()
            .fold(1, |hash: u32, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        Ok(Script {
            settings: settings(self.protocol, self.model, self.workload, prompt),
            text: prompt.text.as_str().into(),
            speech,
            stamp: recording.is_none().then_some(stamp),
        })
    }

    fn speech(&mut self, recording: Option<&Attachment>) -> Result<Arc<[i16]>> {
        let file = recording.map(|it| it.content.read()).transpose()?;
        let (key, rate) = (file.as_deref().map(Fingerprint::of), input_rate(self.protocol));
        if let Some(known) = self.speeches.get(&key) {
            return Ok(known.clone());
        }
        let samples = match file {
            Some(file) => at_rate(&file, rate).context("cannot use a recording of the dataset")?,
            None => made_up_voice(self.workload.session.input_seconds(), rate),
        };
        self.samples += samples.len();
        ensure!(
            self.samples <= MAX_SAMPLES,
            "the recordings are over 1 GiB in all; lower `requests`"
        );
        Ok(self.speeches.entry(key).or_insert(samples.into()).clone())
    }
}

impl Script {
    /// The message for some of its samples. Past the end of its speech they are silence.
    pub(super) fn append(&self, samples: Range<usize>) -> String {
        let spoken = self.speech.get(samples.clone()).unwrap_or_default();
        let mut bytes = vec![0; 2 * samples.len()];
        bytes
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(spoken)
            .for_each(|(bytes, it)| *bytes = it.to_le_bytes());
        if let Some(stamp) = self.stamp.filter(|_| !spoken.is_empty()) {
            (0..u32::BITS)
                .zip(bytes.iter_mut().step_by(2))
                .for_each(|(bit, low)| *low ^= (stamp >> bit & 1) as u8);
        }
        format!(r#"{{"type":"input_audio_buffer.append","audio":"{}"}}"#, BASE64.encode(bytes))
    }
}

/// A vowel in four syllables a second, which never falls silent. It says nothing.
fn made_up_voice(seconds: f64, rate: u32) -> Vec<i16> {
    let sample = |position: usize| {
        let at = position as f32 / rate as f32;
        let (phase, swell) = (TAU * (120.0 * at).fract(), 0.6 + 0.4 * (8.0 * PI * at).sin());
        let harmonics = [(1.0, 0.4), (2.0, 0.3), (5.0, 0.2), (9.0, 0.1)];
        let level: f32 = harmonics.iter().map(|(times, share)| share * (times * phase).sin()).sum();
        (12_000.0 * swell * level) as i16
    };
    (0..(seconds * f64::from(rate)).round() as usize).map(sample).collect()
}
