//! The events of chat and completions, with text and audio interleaved.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::answer::Answer;
use super::delta::Delta;
use super::event::{First, Text, decode_base64, error_message, parse_event};
use crate::record::{MAX_TOKENS, TextChunk};

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    choices: Option<First<Choice<'a>>>,
    modality: Option<Text<'a>>,
    object: Option<Text<'a>>,
    usage: Option<Usage>,
    audio_metadata: Option<AudioMetadata>,
    metrics: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    /// Completions put their text here.
    text: Option<Text<'a>>,
    finish_reason: Option<Text<'a>>,
    audio_metadata: Option<AudioMetadata>,
}

#[derive(Clone, Copy, Deserialize)]
struct Usage {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,
}

#[derive(Clone, Copy, Deserialize)]
struct AudioMetadata {
    sample_rate_hz: Option<u32>,
    channels: Option<u16>,
}

pub fn read_event(answer: &mut Answer, at_ms: f64, data: &[u8]) -> Result<()> {
    if data.trim_ascii() == b"[DONE]" {
        answer.has_end_marker = true;
        return Ok(());
    }
    let event: Event = parse_event(data)?;
    if event.error.is_some() || event.object.as_deref() == Some("error") {
        bail!("error event: {}", error_message(data));
    }
    answer.last_event_ms = Some(at_ms);
    if let Some(metrics) = event.metrics {
        super::snapshot::read(&mut answer.response.stages, metrics);
    }
    // Plain vLLM sends no modality. An audio event's usage counts no tokens at all.
    let modality = event.modality.as_deref().unwrap_or("text");
    let usage = event.usage.filter(|_| modality == "text");
    let total = usage.and_then(|usage| usage.completion_tokens);
    ensure!(total <= Some(MAX_TOKENS), "`usage` claims an impossible number of tokens");
    if let Some(choice) = event.choices.and_then(|choices| choices.0) {
        if let Some(reason @ ("abort" | "error")) = choice.finish_reason.as_deref() {
            bail!("the server ended the request with `{reason}`");
        }
        let Delta { content, audio: beside, other, is_reasoning } =
            choice.delta.unwrap_or_default();
        let pieces = answer.pieces();
        if let Some(audio) =
            beside.as_deref().or(content.as_deref().filter(|_| modality == "audio"))
        {
            read_audio(answer, at_ms, audio, choice.audio_metadata.or(event.audio_metadata))?;
        }
        if modality == "text" {
            if is_reasoning {
                answer.response.reasoning_end = answer.response.text.len() + other.len();
            }
            let parts = [Some(other.as_str()), content.as_deref(), choice.text.as_deref()];
            read_text(answer, at_ms, parts.into_iter().flatten(), total);
        }
        let has_reason = choice.finish_reason.is_some_and(|reason| !reason.is_empty());
        answer.has_finish_reason =
            has_reason || answer.has_finish_reason && answer.pieces() == pieces;
    }
    let response = &mut answer.response;
    response.input_tokens = usage.and_then(|usage| usage.prompt_tokens).or(response.input_tokens);
    response.output_tokens = total.max(response.output_tokens);
    Ok(())
}

fn read_audio(
    answer: &mut Answer,
    at_ms: f64,
    audio: &str,
    format: Option<AudioMetadata>,
) -> Result<()> {
    if let Some(format) = format {
        answer.track.declare(format.sample_rate_hz, format.channels)?;
    }
    answer.track.push_piece(at_ms, &decode_base64(audio)?)
}

fn read_text<'a>(
    answer: &mut Answer,
    at_ms: f64,
    parts: impl Iterator<Item = &'a str>,
    total: Option<u32>,
) {
    let response = &mut answer.response;
    let length = response.text.len();
    response.text.extend(parts);
    // A total that comes only on the last event is not a running one.
    let is_running = response.text_chunks.is_empty() || response.output_tokens.is_some();
    let new = |total: u32| total.saturating_sub(response.output_tokens.unwrap_or(0));
    let tokens = total.filter(|_| is_running).map(new).filter(|&tokens| tokens > 0);
    // A token can be empty, as half of a character is; the opening event with the role has none.
    if response.text.len() > length || tokens.is_some() {
        response.text_chunks.push(TextChunk { at_ms, tokens });
    }
}
