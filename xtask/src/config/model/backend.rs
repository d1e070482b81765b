//! The protocols that a case can speak, under upstream's names, and what each takes and makes.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

/// In `extra_body`, as upstream has it: what ends the user's turn. It is not sent.
pub const TRIGGER: &str = "realtime_trigger";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Backend {
    #[serde(rename = "openai-audio-speech")]
    Speech,
    #[serde(rename = "openai-audio-speech-stream")]
    SpeechStream,
    #[serde(rename = "openai-realtime-chat")]
    RealtimeChat,
    #[serde(rename = "openai-realtime-tts", alias = "openai-realtime-duplex")]
    RealtimeSpeech,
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

/// What a request may carry beside its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// A system prompt, and any media.
    Messages,
    /// A recording of the voice to imitate.
    Voice,
    /// A recording of what the user says.
    Speech,
    Images,
    OneImageFile,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Makes {
    Text,
    Audio,
    /// Either or both, as the request's `modalities` say.
    TextAndAudio,
    /// Audio with its transcript, whose tokens are not timed.
    SpokenReply,
    Images,
    Video,
}

struct Facts {
    name: &'static str,
    endpoint: &'static str,
    takes: Takes,
    makes: Makes,
}

impl Backend {
    /// The names that are offered in place of a wrong one.
    pub const NAMES: [&str; 11] = [
        "openai",
        "vllm",
        "openai-chat",
        "openai-chat-omni",
        "openai-audio-speech",
        "openai-audio-speech-stream",
        "openai-realtime-chat",
        "openai-realtime-tts",
        "/v1/images/generations",
        "/v1/images/edits",
        "/v1/videos",
    ];

    #[rustfmt::skip]
    fn facts(self) -> Facts {
        let (name, endpoint, takes, makes) = match self {
            Self::Speech => ("openai-audio-speech", "/v1/audio/speech", Takes::Voice, Makes::Audio),
            Self::SpeechStream => ("openai-audio-speech-stream", "/v1/audio/speech/stream", Takes::Voice, Makes::Audio),
            Self::RealtimeChat => ("openai-realtime-chat", "/v1/realtime", Takes::Speech, Makes::SpokenReply),
            Self::RealtimeSpeech => ("openai-realtime-tts", "/v1/realtime", Takes::Voice, Makes::Audio),
            Self::OmniChat => ("openai-chat-omni", "/v1/chat/completions", Takes::Messages, Makes::TextAndAudio),
            Self::Chat => ("openai-chat", "/v1/chat/completions", Takes::Messages, Makes::Text),
            Self::Completions => ("openai", "/v1/completions", Takes::Nothing, Makes::Text),
            Self::Images => ("/v1/images/generations", "/v1/images/generations", Takes::Nothing, Makes::Images),
            Self::ImageEdits => ("/v1/images/edits", "/v1/images/edits", Takes::Images, Makes::Images),
            Self::Videos => ("/v1/videos", "/v1/videos", Takes::OneImageFile, Makes::Video),
        };
        Facts { name, endpoint, takes, makes }
    }

    /// By any of its names.
    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }

    pub fn name(self) -> &'static str {
        self.facts().name
    }

    pub fn endpoint(self) -> &'static str {
        self.facts().endpoint
    }

    pub fn takes(self) -> Takes {
        self.facts().takes
    }

    pub fn makes(self) -> Makes {
        self.facts().makes
    }

    pub fn chats(self) -> bool {
        self.takes() == Takes::Messages
    }

    pub fn writes(self) -> bool {
        matches!(self.makes(), Makes::Text | Makes::TextAndAudio | Makes::SpokenReply)
    }

    pub fn speaks(self) -> bool {
        matches!(self.makes(), Makes::Audio | Makes::TextAndAudio | Makes::SpokenReply)
    }

    pub fn is_realtime(self) -> bool {
        matches!(self, Self::RealtimeChat | Self::RealtimeSpeech)
    }

    /// Whether its requests are turns on a WebSocket.
    pub fn has_sessions(self) -> bool {
        self.is_realtime() || self == Self::SpeechStream
    }

    pub fn takes_system_prompt(self) -> bool {
        self.chats() || self.is_realtime()
    }

    pub fn is_visual(self) -> bool {
        matches!(self.makes(), Makes::Images | Makes::Video)
    }

    /// Refuses request fields that would give an answer which the gate cannot time.
    pub fn check_extra_body(self, body: &Map<String, Value>) -> Result<()> {
        let given = |key| body.get(key).filter(|value| !value.is_null());
        if self.is_visual() {
            return check_visual_body(body);
        }
        if self == Self::RealtimeChat {
            let is_known = given(TRIGGER).is_none_or(|it| it == "explicit" || it == "vad");
            ensure!(is_known, "`{TRIGGER}` is \"explicit\" or \"vad\"");
            return Ok(());
        }
        if self.makes() == Makes::Audio {
            let readable = given("response_format").is_none_or(|f| f == "pcm" || f == "wav");
            ensure!(
                readable,
                "`response_format` must be \"pcm\" or \"wav\", whose length can be read"
            );
            return Ok(());
        }
        let streams = body.get("stream").is_none_or(|stream| stream == true);
        ensure!(
            streams,
            "the gate times a stream; remove `stream` from `extra_body`, and do not leave it out"
        );
        if let Some(modalities) = given("modalities") {
            let known = |m: &Value| m == "text" || (m == "audio" && self.speaks());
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
    let allows = |key: &str, test: fn(&Value) -> bool| {
        body.get(key).is_none_or(|value| value.is_null() || test(value))
    };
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

#[cfg(test)]
mod tests {
    use super::Backend;

    /// The variants' spellings come from serde's own refusal, so that a new one cannot be missed.
    #[test]
    fn each_backend_answers_to_its_name_and_is_offered() {
        let refusal = serde_json::from_value::<Backend>("?".into()).unwrap_err().to_string();
        let spellings: Vec<&str> = refusal.split('`').skip(3).step_by(2).collect();
        assert!(Backend::NAMES.iter().all(|name| spellings.contains(name)), "{refusal}");
        for backend in spellings.into_iter().map(|name| Backend::named(name).unwrap()) {
            assert_eq!(Backend::named(backend.name()), Some(backend));
            assert!(Backend::NAMES.contains(&backend.name()), "{backend:?}");
        }
    }
}
