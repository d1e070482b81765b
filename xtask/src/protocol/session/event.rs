//! The fields of a server's message that any of the protocols gives a meaning.

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::protocol::event::{Text, parse_event};

/// By their start. Duplex servers send many more, in any shape.
const READ: [&str; 7] = [
    "error",
    "audio.",
    "transcription.",
    "response.output_audio.",
    "response.audio.",
    "response.created",
    "response.done",
];

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    pub delta: Option<Text<'a>>,
    pub audio: Option<Text<'a>>,
    #[serde(alias = "sample_rate")]
    pub sample_rate_hz: Option<u32>,
    pub channels: Option<u16>,
    pub total_bytes: Option<u64>,
    pub sentence_text: Option<Text<'a>>,
    response_id: Option<Text<'a>>,
    pub response: Option<Box<ResponseObject>>,
    pub usage: Option<Usage>,
    pub session: Option<IgnoredAny>,
    pub error: Value,
    code: Value,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct ResponseObject {
    id: Option<String>,
    pub status: Option<String>,
    pub status_details: Value,
    pub usage: Option<Usage>,
}

#[derive(Deserialize, Clone, Copy)]
pub struct Usage {
    #[serde(alias = "prompt_tokens")]
    pub input_tokens: Option<u32>,
    #[serde(alias = "completion_tokens")]
    pub output_tokens: Option<u32>,
}

#[derive(Deserialize)]
struct Kind<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
}

impl<'a> Event<'a> {
    pub fn read(data: &'a [u8]) -> Result<Self> {
        parse_event(data).or_else(|error| match parse_event(data) {
            Ok(Kind { kind }) if !READ.iter().any(|start| kind.starts_with(start)) => {
                Ok(Self { kind: Some(kind), ..Self::default() })
            }
            _ => Err(error),
        })
    }

    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or_default()
    }

    pub fn response_id(&self) -> Option<&str> {
        self.response_id.as_deref().or(self.response.as_ref().and_then(|it| it.id.as_deref()))
    }

    /// Of an error, in either shape.
    pub fn code(&self) -> Option<&str> {
        self.error["code"].as_str().or(self.code.as_str())
    }
}
