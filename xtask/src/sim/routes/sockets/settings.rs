//! The session's fields in the protocols that follow OpenAI's events: 0.32 and duplex.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::answer::Question;

const TURNS_RATE: u64 = 24_000;
const DUPLEX_RATE: u64 = 16_000;
pub const DUPLEX_RATES: RangeInclusive<u64> = 8_000..=192_000;

/// A code and its reason.
pub type Objection = (&'static str, String);

#[derive(Clone)]
pub struct Settings {
    pub is_duplex: bool,
    /// All updates so far, merged.
    pub fields: Value,
}

#[derive(Clone, Copy)]
pub struct Vad {
    pub silence_ms: usize,
    pub responds: bool,
    pub interrupts: bool,
}

impl Settings {
    pub fn new(is_duplex: bool, model: &str) -> Self {
        let mut fields = json!({"id": "sess_sim", "object": "realtime.session", "model": model});
        if !is_duplex {
            let format = json!({"format": {"type": "audio/pcm", "rate": TURNS_RATE}});
            fields["type"] = json!("realtime");
            fields["audio"] = json!({"input": format, "output": format});
        }
        Self { is_duplex, fields }
    }

    /// An update that is refused changes nothing.
    pub fn update(&mut self, session: &Value) -> Result<(), Objection> {
        if !session.is_object() || !(self.is_duplex || session["type"] == "realtime") {
            return Err(("invalid_event", "`session` must be of type realtime".to_owned()));
        }
        let mut updated = self.clone();
        merge(&mut updated.fields, session);
        updated.check().map_err(|(code, why)| (code, why.to_owned()))?;
        *self = updated;
        Ok(())
    }

    pub fn input_rate(&self) -> usize {
        let default = if self.is_duplex { DUPLEX_RATE } else { TURNS_RATE };
        self.fields["sample_rate_hz"].as_u64().filter(|_| self.is_duplex).unwrap_or(default)
            as usize
    }

    pub fn vad(&self) -> Option<Vad> {
        let fields = self.turn_detection();
        fields.is_object().then(|| Vad {
            silence_ms: fields["silence_duration_ms"].as_u64().unwrap_or(500) as usize,
            responds: fields["create_response"] != false,
            interrupts: fields["interrupt_response"] != false,
        })
    }

    /// The reason with which new speech cancels a response, if it does.
    pub fn barge_in(&self) -> Option<&'static str> {
        match (self.vad(), self.is_duplex) {
            (Some(vad), false) => vad.interrupts.then_some("client_cancelled"),
            (Some(_), true) => Some("turn_detected"),
            (None, _) => {
                (self.fields["overlap_policy"] == "barge_in_on_speech").then_some("barge_in")
            }
        }
    }

    /// The text that a duplex model answers unasked. It is given out once.
    pub fn take_opening(&mut self) -> Option<String> {
        let extra = self.fields.get_mut("extra_body").filter(|it| it["auto_response"] == true);
        let text = extra.filter(|_| self.is_duplex)?.get_mut("duplex_initial_user_text")?.take();
        text.as_str().map(str::to_owned)
    }

    pub fn question(&self) -> Question {
        let instructions = self.fields["instructions"].as_str().unwrap_or_default().to_lowercase();
        let key = if self.is_duplex { "modalities" } else { "output_modalities" };
        let limit = self.fields["max_output_tokens"].as_u64().filter(|limit| *limit > 0);
        Question {
            wants_long: instructions.split(|c: char| !c.is_alphabetic()).any(|word| word == "long"),
            limit: limit.map(|limit| limit as usize),
            text_only: self.fields[key] == json!(["text"]),
            ..Question::default()
        }
    }

    fn turn_detection(&self) -> &Value {
        let nested = &self.fields["audio"]["input"]["turn_detection"];
        self.fields.get("turn_detection").filter(|_| self.is_duplex).unwrap_or(nested)
    }

    fn check(&self) -> Result<(), (&'static str, &'static str)> {
        let is_24_khz = |way: &str| {
            let format = &self.fields["audio"][way]["format"];
            format["type"] == "audio/pcm" && format["rate"] == TURNS_RATE
        };
        if !(self.is_duplex || is_24_khz("input") && is_24_khz("output")) {
            Err(("unsupported_audio_format", "audio must be 16-bit PCM at 24 kHz"))
        } else if !DUPLEX_RATES.contains(&(self.input_rate() as u64)) {
            Err(("unsupported_audio_format", "`sample_rate_hz` must be from 8000 to 192000"))
        } else if self.vad().is_some() && self.turn_detection()["type"] != "server_vad" {
            Err(("unsupported_turn_detection", "the only turn detection is server_vad"))
        } else if self.is_duplex && self.vad().is_some_and(|vad| !vad.interrupts) {
            Err(("unsupported_turn_detection", "`interrupt_response` cannot be false"))
        } else {
            Ok(())
        }
    }
}

fn merge(into: &mut Value, from: &Value) {
    match from.as_object().filter(|_| into.is_object()) {
        Some(fields) => fields.iter().for_each(|(key, value)| merge(&mut into[key], value)),
        None => *into = from.clone(),
    }
}
