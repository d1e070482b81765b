//! How a session is configured, opened and closed in each protocol.

use anyhow::{Result, anyhow};
use serde_json::{Map, Value, json};

use super::Incoming;
use super::event::Event;
use crate::config::{Backend, TRIGGER, Workload};
use crate::protocol::event::error_message;
use crate::protocol::{Body, request};
use crate::record::Protocol;
use crate::workload::Prompt;

pub const DUPLEX_QUERY: &str = "?duplex=1&autostart=0";
pub const CLOSE: &str = r#"{"type":"session.close"}"#;
/// These tell upstream's client what to do, and are not for the server.
const FOR_THE_CLIENT: [&str; 2] = [TRIGGER, "save_duplex_request_metrics"];
/// As in upstream's benchmark, so that a pause in a recording does not end its turn.
const VAD_SILENCE_MS: u32 = 800;

/// What a server says before any turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Greeting {
    /// The protocol of 0.30 does not describe its session.
    Created {
        describes_session: bool,
    },
    Updated,
}

/// An error event at the door.
#[derive(Debug)]
pub struct Refused {
    pub code: Option<String>,
    message: String,
}

/// Of the speech that a server is sent.
pub fn input_rate(protocol: Protocol) -> u32 {
    if protocol == Protocol::Segments { 16_000 } else { 24_000 }
}

/// `None` for any other message.
pub fn greeting(message: Incoming) -> Result<Option<Greeting>> {
    let Incoming::Text(data) = message else { return Ok(None) };
    let event = Event::read(data)?;
    match event.kind() {
        "session.created" => {
            Ok(Some(Greeting::Created { describes_session: event.session.is_some() }))
        }
        "session.updated" => Ok(Some(Greeting::Updated)),
        "error" => Err(anyhow!(Refused {
            code: event.code().map(str::to_owned),
            message: error_message(data)
        })),
        _ => Ok(None),
    }
}

pub fn is_closed(message: Incoming) -> bool {
    matches!(message, Incoming::Text(data) if Event::read(data).is_ok_and(|it| it.kind() == "session.closed"))
}

/// The message that configures a session whose first turn is `prompt`.
pub fn settings(protocol: Protocol, model: &str, workload: &Workload, prompt: &Prompt) -> Body {
    let is_chat = workload.backend == Backend::RealtimeChat;
    // A conversation's recording is the user's speech, and nothing about it describes a voice.
    let mut own = if is_chat {
        workload.extra_body.clone()
    } else {
        request::fields(model, workload, prompt)
    };
    own.retain(|key, _| !FOR_THE_CLIENT.contains(&key.as_str()));
    let mut session = match protocol {
        Protocol::SpeechStream => return request::json_body(&own.into(), prompt),
        Protocol::Segments => {
            return request::json_body(&json!({"type": "session.update", "model": model}), prompt);
        }
        Protocol::Turns => turns(workload),
        Protocol::Duplex if is_chat => duplex(model, workload, json!({"auto_response": false})),
        Protocol::Duplex => duplex(model, workload, seeded(std::mem::take(&mut own), &prompt.text)),
    };
    session["instructions"] = request::system_prompt(workload).into();
    session["max_output_tokens"] = prompt.output_tokens.into();
    let mut own = Value::from(own);
    request::add_defaults(&mut own, &session);
    let mut session = own.as_object_mut().map(std::mem::take).unwrap_or_default();
    session.retain(|key, value| !value.is_null() || key == "turn_detection");
    request::json_body(&json!({"type": "session.update", "session": session}), prompt)
}

fn turns(workload: &Workload) -> Value {
    json!({
        "type": "realtime", "output_modalities": ["audio"],
        "audio": {"input": {"turn_detection": turn_detection(workload)}},
    })
}

fn duplex(model: &str, workload: &Workload, extra_body: Value) -> Value {
    let rate = input_rate(Protocol::Duplex);
    json!({
        "model": model, "modalities": ["text", "audio"],
        "temperature": (workload.backend == Backend::RealtimeChat).then_some(0.0),
        "input_audio_format": "pcm16", "output_audio_format": "pcm16", "sample_rate_hz": rate,
        "audio": {"input": {"sample_rate_hz": rate}, "output": {"sample_rate_hz": rate}},
        "turn_detection": turn_detection(workload), "playback_commit_policy": "ack_only",
        "overlap_policy": if workload.uses_vad() { "barge_in_on_speech" } else { "listen_only" },
        "extra_body": extra_body,
    })
}

/// A duplex model takes its text once, and then decides for itself when to speak.
fn seeded(mut fields: Map<String, Value>, text: &str) -> Value {
    fields.remove("model");
    let own = [
        ("auto_response", json!(true)),
        ("duplex_initial_user_text", json!(text)),
        ("force_listen_count", json!(0)),
    ];
    for (key, value) in own {
        fields.entry(key).or_insert(value);
    }
    fields.into()
}

fn turn_detection(workload: &Workload) -> Value {
    json!(workload.uses_vad().then(|| json!({
        "type": "server_vad", "threshold": 0.5, "prefix_padding_ms": 300,
        "silence_duration_ms": VAD_SILENCE_MS, "create_response": true, "interrupt_response": true,
    })))
}

impl std::fmt::Display for Refused {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the session was refused: {}", self.message)
    }
}
