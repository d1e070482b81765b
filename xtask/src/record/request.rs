//! One request as it happened: raw times, from which every latency is derived later.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{AudioFormat, Clip, Fingerprint, Recording, Rendering, SessionTurn, Sound};

/// No reply is this long, and one gap is kept for each token claimed.
pub const MAX_TOKENS: u32 = 1_000_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RequestRecord {
    pub phase: Phase,
    pub index: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subtask: Option<String>,
    /// The prompt's text alone, by the server's `/tokenize`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt_tokens: Option<u32>,
    /// When an open loop meant to send it, since the start of its phase.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheduled_ms: Option<f64>,
    /// When its clock started, since the start of its phase.
    pub sent_ms: f64,
    /// How long the client kept it waiting, once it was due and had a free slot.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub held_ms: f64,
    /// By how much the client's own lateness may have lengthened the time to its first output.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub doubt_ms: f64,
    /// How many requests it represents, where a long run kept only a sample of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stands_for: Option<u32>,
    /// It failed in a way that its case allows now and then, so its time is left out as well.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub excusable: bool,
    #[serde(flatten)]
    pub response: Response,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Warmup,
    #[default]
    Measured,
    /// The first request that a server saw.
    Cold,
    /// Read normally, for a probe to compare with.
    Reference,
    /// Sent to be hung up on.
    Cancelled,
    /// Sent before and after a block, to keep up its load.
    Padding,
    /// Of a block that other work on the machine disturbed, and that was taken again.
    Disturbed,
}

/// Times are in milliseconds since the request was sent, or in a session since its input ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Response {
    #[serde(flatten)]
    pub ending: Ending,
    pub end_ms: f64,
    /// Token counts are the server's own, from `usage`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u32>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// How many bytes of `text`, as it came, led up to the reply itself.
    #[serde(skip)]
    pub reasoning_end: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "possible_chunks")]
    pub text_chunks: Vec<TextChunk>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<super::StageSnapshot>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rendering: Option<Rendering>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audio_format: Option<AudioFormat>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audio_chunks: Vec<AudioChunk>,
    /// Of the chunks' samples, those that came in the stream's last event, if that had audio.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terminal_samples: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sound: Option<Box<Sound>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<Box<Scored>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<Box<SessionTurn>>,
    /// Where the audio is kept, for scoring or for listening.
    #[serde(skip)]
    pub recording: Option<Box<Recording>>,
    #[serde(skip)]
    pub cause: Option<Cause>,
}

/// An answer beside what it should have been.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scored {
    pub expected: String,
    /// The transcript, or the letter that was chosen.
    pub got: String,
    /// The word error rate, or 1 for a right answer and 0 for a wrong one.
    pub value: f64,
    #[serde(default)]
    pub is_of_speech: bool,
}

/// A kind of failure that the gate acts on while it measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The server objected to the request's fields.
    Refused,
    /// The connection ended in the middle of the answer.
    Dropped,
}

/// An error that knows its cause.
#[derive(Debug)]
pub struct Caused(pub Option<Cause>, pub String);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Ending {
    #[default]
    Completed,
    /// The gate hung up at `end_ms`.
    Cancelled {
        /// From then until the server's count of requests in flight fell, if it did.
        released_ms: Option<f64>,
    },
    Failed {
        reason: String,
    },
    TimedOut {
        reason: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TextChunk {
    pub at_ms: f64,
    /// Known only when the server sends running totals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AudioChunk {
    pub at_ms: f64,
    /// Samples of one channel; never 0.
    pub samples: u64,
    pub hash: Fingerprint,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warmup => "warm-up",
            Self::Measured => "measured",
            Self::Cold => "cold",
            Self::Reference => "reference",
            Self::Cancelled => "cancelled",
            Self::Padding => "padding",
            Self::Disturbed => "disturbed",
        }
    }
}

impl Response {
    pub fn is_completed(&self) -> bool {
        self.ending == Ending::Completed
    }

    pub fn clip(&self) -> Option<&Clip> {
        self.rendering.as_ref()?.video.as_ref()
    }

    /// What passed between its sending and the start of its times.
    pub fn untimed_ms(&self) -> f64 {
        self.session.as_ref().map_or(0.0, |turn| turn.untimed_ms)
    }

    /// Without its reasoning, be that in a field of its own or between tags.
    pub fn reply(&self) -> &str {
        let text = self.text.get(self.reasoning_end..).unwrap_or_default();
        let reply = text.rsplit("</think>").next().unwrap_or_default();
        if reply.contains("<think>") { "" } else { reply }
    }

    /// Its audio as a WAV file of at most about `most_bytes`, if that was kept.
    pub fn wav(&self, most_bytes: usize) -> Option<anyhow::Result<Vec<u8>>> {
        Some(self.recording.as_ref()?.wav(self.audio_format?, most_bytes))
    }

    /// The first audio, else the first token, else the answer.
    pub fn first_output_ms(&self) -> f64 {
        let audio = self.audio_chunks.first().map(|chunk| chunk.at_ms);
        audio.or(self.text_chunks.first().map(|chunk| chunk.at_ms)).unwrap_or(self.end_ms)
    }
}

impl RequestRecord {
    /// How many of the measured requests succeeded.
    pub fn completed(all: &[Self]) -> u32 {
        let sound = all.iter().filter(|it| it.phase == Phase::Measured && it.failure().is_none());
        sound.map(Self::count).fold(0, u32::saturating_add)
    }

    /// When its answer ended, since the start of its phase.
    pub fn ended_ms(&self) -> f64 {
        self.sent_ms + self.response.untimed_ms() + self.response.end_ms
    }

    /// How many requests this record counts for.
    pub fn count(&self) -> u32 {
        self.stands_for.unwrap_or(1)
    }

    pub fn timed_out(&self) -> bool {
        matches!(self.response.ending, Ending::TimedOut { .. })
    }

    pub fn was_refused(&self) -> bool {
        self.response.cause == Some(Cause::Refused)
    }

    /// Why the request failed, if it did.
    pub fn failure(&self) -> Option<&str> {
        match &self.response.ending {
            Ending::Completed | Ending::Cancelled { .. } => None,
            Ending::Failed { reason } | Ending::TimedOut { reason } => Some(reason),
        }
    }
}

fn possible_chunks<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<TextChunk>, D::Error> {
    let chunks = Vec::<TextChunk>::deserialize(from)?;
    let tokens = chunks.iter().filter_map(|chunk| chunk.tokens).fold(0, u32::saturating_add);
    let impossible = || D::Error::custom("`text_chunks` claims an impossible number of tokens");
    (tokens <= MAX_TOKENS).then_some(chunks).ok_or_else(impossible)
}

fn is_zero(ms: &f64) -> bool {
    *ms == 0.0
}

impl Cause {
    pub fn of_status(status: u16) -> Option<Self> {
        [400, 422].contains(&status).then_some(Self::Refused)
    }

    pub fn of(error: &anyhow::Error) -> Option<Self> {
        error.downcast_ref::<Caused>()?.0
    }
}

impl std::fmt::Display for Caused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.1)
    }
}
