//! `/v1/audio/transcriptions`: the request for one clip, and the text in its answer.

use anyhow::{Result, bail};
use hyper::StatusCode;
use serde_json::{Map, Value};

use super::event::error_message;
use super::{Body, SPEECH_RATE, form};
use crate::config::Modality;
use crate::record::{AudioFormat, RateSource, wav_file};
use crate::workload::Attachment;

pub const ENDPOINT: &str = "/v1/audio/transcriptions";

/// `samples` are at [`SPEECH_RATE`].
pub fn body(model: &str, language: &str, samples: &[i16]) -> Body {
    let format = AudioFormat { sample_rate: SPEECH_RATE, channels: 1, rate_from: RateSource::Case };
    let bytes = Vec::from_iter(samples.iter().flat_map(|sample| sample.to_le_bytes()));
    let content = wav_file(format, 2, false, &bytes).into();
    let clip =
        Attachment { modality: Modality::Audio, content, media_type: Some("audio/wav".into()) };
    let fields = [
        ("model", model),
        ("language", language),
        ("temperature", "0"),
        ("response_format", "json"),
    ];
    form::body(
        &Map::from_iter(fields.map(|(name, text)| (name.into(), text.into()))),
        "file",
        &[clip],
    )
}

/// whisper.cpp tells of an error with status 200, which must not read as silence.
pub fn read(status: StatusCode, answer: &[u8]) -> Result<String> {
    let json: Value = serde_json::from_slice(answer).unwrap_or_default();
    match json["text"].as_str() {
        Some(text) if status.is_success() && json["error"].is_null() => Ok(text.trim().to_owned()),
        _ => bail!("HTTP {} without a transcript: {}", status.as_u16(), error_message(answer)),
    }
}
