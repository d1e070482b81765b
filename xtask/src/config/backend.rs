//! The protocols that a case can speak, under upstream's names.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Backend {
    #[serde(rename = "openai-audio-speech")]
    Speech,
    #[serde(rename = "openai-chat-omni")]
    OmniChat,
    #[serde(rename = "openai-chat")]
    Chat,
    #[serde(rename = "openai", alias = "vllm", alias = "completions", alias = "openai-completions")]
    Completions,
}

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Speech => "openai-audio-speech",
            Self::OmniChat => "openai-chat-omni",
            Self::Chat => "openai-chat",
            Self::Completions => "openai",
        }
    }

    pub fn endpoint(self) -> &'static str {
        match self {
            Self::Speech => "/v1/audio/speech",
            Self::OmniChat | Self::Chat => "/v1/chat/completions",
            Self::Completions => "/v1/completions",
        }
    }

    /// Refuses request fields that would give an answer which the gate cannot time.
    pub fn check_extra_body(self, body: &Map<String, Value>) -> Result<()> {
        if self == Self::Speech {
            let readable = body.get("response_format").is_none_or(|f| f == "pcm" || f == "wav");
            ensure!(
                readable,
                "`response_format` must be \"pcm\" or \"wav\", whose length can be read"
            );
            return Ok(());
        }
        let streams = body.get("stream").is_none_or(|stream| stream == true);
        ensure!(streams, "the gate times a stream; remove `stream` from `extra_body`");
        if let Some(modalities) = body.get("modalities") {
            let known = |m: &Value| m == "text" || (m == "audio" && self == Self::OmniChat);
            ensure!(
                modalities
                    .as_array()
                    .is_some_and(|list| !list.is_empty() && list.iter().all(known)),
                "`modalities` is a list of \"text\" and, with the backend `openai-chat-omni`, \"audio\""
            );
        }
        Ok(())
    }
}
