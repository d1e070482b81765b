//! What a request that was a turn of a WebSocket session has beside its response.

use serde::{Deserialize, Serialize};

/// What a server spoke on its socket.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protocol {
    #[serde(rename = "speech-stream")]
    SpeechStream,
    /// Up to vLLM-Omni 0.30, which answers each 5 s of speech by itself.
    #[serde(rename = "0.30")]
    Segments,
    /// OpenAI's turns.
    #[serde(rename = "0.32")]
    Turns,
    #[serde(rename = "duplex")]
    Duplex,
}

/// Like the response's, its times are since the input ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionTurn {
    pub protocol: Protocol,
    /// From 1.
    pub turn: u32,
    /// Connecting and configuring, which only a first turn has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup_ms: Option<f64>,
    /// What the request took beside its `end_ms`: that set-up, and waiting for the input.
    pub untimed_ms: f64,
    /// By how much the latest piece of input missed its time.
    pub input_lag_ms: f64,
    /// To the first audio of each answer, from the end of its own input.
    pub answers_ms: Vec<f64>,
    /// How long paced text had been coming when what the server took for its first sentence ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text_wait_ms: Option<f64>,
    /// When the server's VAD said that the speech had stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vad_stop_ms: Option<f64>,
    /// When the server announced its response.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_ms: Option<f64>,
    /// From interrupting the answer before this one to that answer's last audio.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub barge_in_ms: Option<f64>,
}

impl Protocol {
    /// Whether the server's own times start with the input, so that they cannot explain ours.
    pub fn times_the_users_speech(self) -> bool {
        matches!(self, Self::Segments | Self::Duplex)
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::SpeechStream => "the speech stream protocol",
            Self::Segments => "the realtime protocol of 0.30",
            Self::Turns => "the realtime protocol of 0.32",
            Self::Duplex => "the duplex realtime protocol",
        }
    }
}
