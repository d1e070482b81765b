//! One response in OpenAI's events, from `response.created` to `response.done`.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::socket::Socket;
use crate::sim::engine::{Event, Job};
use crate::sim::kind::Realtime;
use crate::sim::timing::Work;

pub struct Response {
    pub job: Job,
    /// When an interruption takes effect, and its reason.
    pub interrupted: Option<(Instant, &'static str)>,
    work: Work,
    text: String,
    text_tokens: usize,
}

impl Response {
    pub fn begin(socket: &mut Socket, job: Job, work: Work) -> Self {
        let it = Self { job, interrupted: None, work, text: String::new(), text_tokens: 0 };
        it.send_whole(socket, "response.created", json!({"status": "in_progress", "output": []}));
        it.send(socket, "output_item.added", json!({"item": it.item("in_progress")}));
        it.send(socket, "content_part.added", json!({"part": it.part()}));
        it
    }

    pub fn id(&self) -> String {
        format!("resp_{}", self.job.number)
    }

    /// The tokens that later turns must read again.
    pub fn tokens(&self) -> usize {
        self.work.prompt_tokens + self.text_tokens
    }

    /// Returns the status, once the engine has finished.
    pub fn relay(&mut self, socket: &mut Socket, event: Event) -> Option<&'static str> {
        match event {
            Event::Token { text, .. } => {
                self.text += text;
                self.text_tokens += 1;
                let kind = if self.speaks() { "audio_transcript" } else { "text" };
                self.send(socket, &format!("output_{kind}.delta"), json!({"delta": text}));
            }
            Event::Audio { pcm, .. } => {
                let mut delta = json!({"delta": BASE64_STANDARD.encode(pcm)});
                if socket.engine.pipeline.realtime == Realtime::Duplex {
                    delta["format"] = json!("pcm16");
                    delta["sample_rate_hz"] = json!(socket.engine.options.sample_rate);
                }
                self.send(socket, "output_audio.delta", delta);
            }
            Event::Done if self.interrupted.is_some() => return Some("cancelled"),
            Event::Done => {
                let status = if self.work.truncated { "incomplete" } else { "completed" };
                return socket.engine.faults.false_status(self.job.number).or(Some(status));
            }
            Event::Failed(why) => {
                error(socket, "server_error", why);
                return Some("failed");
            }
            _ => {}
        }
        None
    }

    pub fn end(self, socket: &mut Socket, status: &str) {
        if self.speaks() {
            self.send(socket, "output_audio.done", json!({}));
            self.send(socket, "output_audio_transcript.done", json!({"transcript": self.text}));
        } else {
            self.send(socket, "output_text.done", json!({"text": self.text}));
        }
        let item = self.item(if status == "completed" { status } else { "incomplete" });
        self.send(socket, "content_part.done", json!({"part": self.part()}));
        self.send(socket, "output_item.done", json!({"item": item}));
        let usage = json!({
            "input_tokens": self.work.prompt_tokens, "output_tokens": self.text_tokens,
            "total_tokens": self.tokens(),
        });
        let response = json!({
            "status": status, "status_details": self.details(status), "output": [item],
            "usage": usage,
        });
        self.send_whole(socket, "response.done", response);
    }

    fn details(&self, status: &str) -> Value {
        let reason = self.interrupted.map_or("client_cancelled", |(_, reason)| reason);
        match status {
            "cancelled" => json!({"type": status, "reason": reason}),
            "incomplete" => json!({"type": status, "reason": "max_output_tokens"}),
            "failed" => json!({"type": status, "error": {"type": "server_error", "code": null}}),
            _ => Value::Null,
        }
    }

    fn speaks(&self) -> bool {
        self.work.audio_frames > 0
    }

    fn item(&self, status: &str) -> Value {
        json!({
            "id": self.item_id(), "type": "message", "role": "assistant", "status": status,
            "content": [self.part()],
        })
    }

    fn item_id(&self) -> String {
        format!("item_answer_{}", self.job.number)
    }

    fn part(&self) -> Value {
        match self.speaks() {
            true => json!({"type": "audio", "transcript": self.text}),
            false => json!({"type": "text", "text": self.text}),
        }
    }

    fn send(&self, socket: &mut Socket, kind: &str, mut event: Value) {
        event["type"] = json!(format!("response.{kind}"));
        (event["response_id"], event["item_id"]) = (json!(self.id()), json!(self.item_id()));
        (event["output_index"], event["content_index"]) = (json!(0), json!(0));
        socket.send(event);
    }

    fn send_whole(&self, socket: &mut Socket, kind: &str, mut response: Value) {
        (response["id"], response["object"]) = (json!(self.id()), json!("realtime.response"));
        socket.send(json!({"type": kind, "response": response}));
    }
}

pub fn error(socket: &mut Socket, code: &str, why: &str) {
    let kind = match code {
        "server_error" => code,
        "resource_exhausted" => "rate_limit_error",
        _ => "invalid_request_error",
    };
    let error =
        json!({"type": kind, "code": code, "message": why, "param": null, "event_id": null});
    socket.send(json!({"type": "error", "error": error}));
}
