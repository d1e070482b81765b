//! The events of `/v1/audio/speech`.

use anyhow::{Result, bail};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::answer::Answer;
use super::audio::Track;
use super::event::{Text, decode_base64, error_message, parse_event};

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    audio: Option<Text<'a>>,
    sample_rate: Option<u32>,
    channels: Option<u16>,
    usage: Option<Usage>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: Option<u32>,
}

pub fn read_event(answer: &mut Answer, at_ms: f64, data: &[u8]) -> Result<()> {
    // Not part of this protocol, but a proxy may add it; it does not finish the stream.
    if data.trim_ascii() == b"[DONE]" {
        return Ok(());
    }
    let event: Event = parse_event(data)?;
    let kind = event.kind.as_deref().unwrap_or_default();
    if event.error.is_some() || kind.ends_with("error") {
        bail!("error event: {}", error_message(data));
    }
    let is_terminal = kind == "speech.audio.done";
    if let Some(audio) = event.audio.filter(|audio| !audio.is_empty()) {
        answer.track.declare(event.sample_rate, event.channels)?;
        // Only hashes can tell that the last event repeats the others.
        answer.track.is_hashed = true;
        let push = if is_terminal { Track::push_terminal } else { Track::push_piece };
        push(&mut answer.track, at_ms, &decode_base64(&audio)?)?;
    }
    if is_terminal {
        // Its output tokens are codec frames, which must not be mistaken for text.
        answer.response.input_tokens = event.usage.and_then(|usage| usage.input_tokens);
        answer.has_end_marker = true;
    }
    Ok(())
}
