//! A speech-to-text server that is ready, and the word error rates that it gives.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hyper::Method;

use super::words::{error_rate, is_chinese};
use crate::config::{Config, Suite, TranscriberSpec};
use crate::http::{Target, wait_for};
use crate::protocol::{SPEECH_RATE, at_rate, transcription};
use crate::record::{Response, Scored};
use crate::secrets;
use crate::server::Server;

/// What vLLM's route takes.
const LONGEST_CLIP_S: u64 = 600;
const PATIENCE: Duration = Duration::from_secs(600);
const LONGEST_TRANSCRIPT: usize = 100_000;

pub struct Transcriber<'a> {
    pub server: &'a Server,
    pub spec: &'a TranscriberSpec,
    /// Fails when the run must stop.
    pub check_stop: &'a dyn Fn() -> Result<()>,
}

/// A config cannot tell for itself whether its transcriber's address is one.
pub fn check_url(config: &Config, suite: &Suite) -> Result<()> {
    let url = suite.transcriber.as_ref().and_then(|spec| spec.url.as_deref());
    let place =
        || format!("{}: suite `{}`: the transcriber's `url`", config.path.display(), suite.name);
    url.map_or(Ok(()), |url| Target::parse(url).map(drop).with_context(place))
}

impl Transcriber<'_> {
    /// One clip at a time, since a batch's other clips can change a transcript.
    pub fn score(&self, response: &Response) -> Result<Scored> {
        let (format, recording) =
            response.audio_format.zip(response.recording.as_ref()).context("it was not kept")?;
        let samples: u64 = response.audio_chunks.iter().map(|chunk| chunk.samples).sum();
        ensure!(
            samples <= LONGEST_CLIP_S * u64::from(format.sample_rate),
            "it is over {LONGEST_CLIP_S} s long, the limit; score shorter texts"
        );
        let expected = recording.words.clone();
        let usual = if is_chinese(&expected) { "zh" } else { "en" };
        let language = self.spec.language.as_deref().unwrap_or(usual);
        let got =
            self.transcribe(&at_rate(&recording.wav(format, usize::MAX)?, SPEECH_RATE)?, language)?;
        Ok(Scored { value: error_rate(&expected, &got), expected, got, is_of_speech: true })
    }

    fn transcribe(&self, samples: &[i16], language: &str) -> Result<String> {
        let (target, body) =
            (self.server.target(), transcription::body(&self.spec.model, language, samples));
        let request = target.request(Method::POST, transcription::ENDPOINT, Some(body))?;
        let reply = wait_for(target.exchange(request), PATIENCE, self.check_stop);
        // How it died says more than the connection that it dropped.
        let reply = reply.or_else(|error| {
            (self.check_stop)()?;
            self.server.check_survives().and(Err(error))
        })?;
        let text = transcription::read(reply.status, &reply.body)?;
        ensure!(
            text.len() <= LONGEST_TRANSCRIPT,
            "the transcript is over {LONGEST_TRANSCRIPT} bytes, the limit"
        );
        Ok(secrets::redact(&text))
    }
}
