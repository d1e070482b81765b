//! The server's side of one turn. Anything short of a whole spoken answer fails it.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::event::{Event, Usage};
use crate::config::Workload;
use crate::protocol::audio::Track;
use crate::protocol::decoder::check_size;
use crate::protocol::event::{decode_base64, error_message};
use crate::record::{Protocol, Response, TextChunk};

/// Times are since the turn began.
pub struct Reply {
    protocol: Protocol,
    pub response: Response,
    pub track: Track,
    pub id: Option<String>,
    /// What the speech stream took for the first sentence.
    pub first_sentence: Option<String>,
    pub created_ms: Option<f64>,
    pub speech_stopped_ms: Option<f64>,
    pub done_ms: Option<f64>,
    /// The 0.30 speech stream names one rate for every model, so the case's is believed over it.
    knows_rate: bool,
    sentence_bytes: u64,
}

impl Reply {
    pub fn new(protocol: Protocol, workload: &Workload) -> Self {
        let (response, id, first_sentence, created_ms, speech_stopped_ms, done_ms) =
            Default::default();
        let (track, knows_rate) = (Track::new(workload), workload.expected_sample_rate().is_some());
        Self {
            protocol,
            response,
            track,
            id,
            first_sentence,
            created_ms,
            speech_stopped_ms,
            done_ms,
            knows_rate,
            sentence_bytes: 0,
        }
    }

    pub fn hear_binary(&mut self, at_ms: f64, bytes: &[u8]) -> Result<()> {
        self.sentence_bytes += bytes.len() as u64;
        self.track.push_piece(at_ms, bytes)?;
        check_size(&self.response, &self.track)
    }

    pub fn hear(&mut self, at_ms: f64, event: &Event, data: &[u8]) -> Result<()> {
        match (event.kind(), self.protocol) {
            ("error", _) => bail!("error event: {}", error_message(data)),
            ("audio.start", _) => {
                self.first_sentence.get_or_insert_with(|| {
                    event.sentence_text.as_deref().unwrap_or_default().into()
                });
                self.track
                    .declare(event.sample_rate_hz.filter(|_| !self.knows_rate), event.channels)?
            }
            ("audio.done", _) => self.end_sentence(event)?,
            ("response.output_audio.delta" | "response.audio.delta", _) => {
                self.track.declare(event.sample_rate_hz, event.channels)?;
                let audio = event.audio.as_deref().or(event.delta.as_deref()).unwrap_or_default();
                self.track.push_piece(at_ms, &decode_base64(audio)?)?;
            }
            (
                "transcription.delta"
                | "response.output_audio_transcript.delta"
                | "response.audio_transcript.delta"
                | "response.output_text.delta",
                _,
            ) => {
                self.write(at_ms, event.delta.as_deref().unwrap_or_default());
            }
            ("transcription.done", _) => self.count(event.usage),
            ("input_audio_buffer.speech_stopped", _) => {
                self.speech_stopped_ms.get_or_insert(at_ms);
            }
            ("response.created", _) => {
                ensure!(
                    self.created_ms.replace(at_ms).is_none(),
                    "the server answered one turn twice"
                );
                // What came sooner belongs to another, and would pass for a quick first packet.
                ensure!(
                    self.track.pieces() == 0 && self.response.text_chunks.is_empty(),
                    "the server sent output before it created its response"
                );
                self.id = event.response_id().map(str::to_owned);
            }
            ("response.done", _) => {
                check_status(event, &["completed", "incomplete"])?;
                self.count(event.response.as_ref().and_then(|it| it.usage));
                self.done_ms = Some(at_ms);
            }
            ("session.done", Protocol::SpeechStream)
            | ("response.output_audio.done" | "response.audio.done", Protocol::Segments) => {
                self.done_ms = Some(at_ms)
            }
            ("session.closed", _) => bail!("the server ended the session: {}", error_message(data)),
            _ => {}
        }
        check_size(&self.response, &self.track)
    }

    fn write(&mut self, at_ms: f64, text: &str) {
        self.response.text.push_str(text);
        self.response
            .text_chunks
            .extend((!text.is_empty()).then_some(TextChunk { at_ms, tokens: None }));
    }

    fn count(&mut self, usage: Option<Usage>) {
        let known = |tokens: Option<u32>| tokens.filter(|tokens| *tokens > 0);
        self.response.input_tokens = usage.and_then(|usage| known(usage.input_tokens));
        self.response.output_tokens = usage.and_then(|usage| known(usage.output_tokens));
    }

    fn end_sentence(&mut self, event: &Event) -> Result<()> {
        let came = std::mem::take(&mut self.sentence_bytes);
        ensure!(
            matches!(event.error, Value::Null | Value::Bool(false)),
            "a sentence failed, and the server did not say why"
        );
        ensure!(came > 0, "a sentence has no audio");
        ensure!(
            event.total_bytes.is_none_or(|sent| sent == came),
            "a sentence has less or more audio than the server counted"
        );
        Ok(())
    }
}

/// Of a `response.done`, which need not come with an error event.
pub fn check_status(event: &Event, expected: &[&str]) -> Result<()> {
    let response = event.response.as_deref();
    let status = response.and_then(|it| it.status.as_deref()).unwrap_or("absent");
    let details = response.map(|it| &it.status_details).filter(|details| !details.is_null());
    let why = || {
        details
            .map_or(String::new(), |it| format!(": {}", error_message(it.to_string().as_bytes())))
    };
    ensure!(
        expected.contains(&status),
        "the response's status is {}{}",
        error_message(status.as_bytes()),
        why()
    );
    Ok(())
}
