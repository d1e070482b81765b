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
    #[serde(rename = "/v1/images/generations", alias = "v1/images/generations", alias = "images")]
    Images,
    #[serde(rename = "/v1/images/edits", alias = "v1/images/edits", alias = "image-edits")]
    ImageEdits,
    #[serde(rename = "/v1/videos", alias = "v1/videos", alias = "videos")]
    Videos,
}

impl Backend {
    /// By any of its names.
    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }

    pub fn is_visual(self) -> bool {
        matches!(self, Self::Images | Self::ImageEdits | Self::Videos)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Speech => "openai-audio-speech",
            Self::OmniChat => "openai-chat-omni",
            Self::Chat => "openai-chat",
            Self::Completions => "openai",
            Self::Images | Self::ImageEdits | Self::Videos => self.endpoint(),
        }
    }

    pub fn endpoint(self) -> &'static str {
        match self {
            Self::Speech => "/v1/audio/speech",
            Self::OmniChat | Self::Chat => "/v1/chat/completions",
            Self::Completions => "/v1/completions",
            Self::Images => "/v1/images/generations",
            Self::ImageEdits => "/v1/images/edits",
            Self::Videos => "/v1/videos",
        }
    }

    /// Refuses request fields that would give an answer which the gate cannot time.
    pub fn check_extra_body(self, body: &Map<String, Value>) -> Result<()> {
        if self.is_visual() {
            return check_visual_body(body);
        }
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

fn check_visual_body(body: &Map<String, Value>) -> Result<()> {
    let allows = |key: &str, test: fn(&Value) -> bool| body.get(key).is_none_or(test);
    ensure!(allows("stream", |stream| stream == false), "images come whole; remove `stream`");
    ensure!(
        allows("response_format", |format| format == "b64_json"),
        "`response_format` must be \"b64_json\", so that the image can be checked"
    );
    ensure!(
        allows("n", |n| n.as_u64().is_some_and(|n| n > 0)),
        "`n` is the number of images for each request, 1 or more"
    );
    Ok(())
}
