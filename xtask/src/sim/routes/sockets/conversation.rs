//! A session of `/v1/realtime` in OpenAI's events, as in 0.32 and in duplex mode.

use std::mem::take;

use serde_json::{Value, json};
use tokio::time::Instant;
use tungstenite::protocol::frame::coding::CloseCode;

use super::answer::{Question, audio_tokens};
use super::response::{Response, error};
use super::settings::{DUPLEX_RATES, Objection, Settings};
use super::socket::{Ended, Input, Served, Socket, audio_of};
use super::vad::{Detector, Edge};
use crate::sim::tokenizer;

pub struct Conversation {
    settings: Settings,
    detector: Detector,
    /// Of the audio that is not yet committed.
    buffered_samples: usize,
    input_rate: usize,
    items: usize,
    unanswered_tokens: usize,
    history_tokens: usize,
    response: Option<Response>,
    /// A response waits for the one before it to end.
    owes_response: bool,
    /// The client sent `session.close`.
    pub has_closed: bool,
}

impl Conversation {
    /// In turn mode the server speaks first.
    pub fn greet(socket: &mut Socket) -> Self {
        Self::open(Settings::new(false, socket.engine.model()), socket)
    }

    pub fn open(settings: Settings, socket: &mut Socket) -> Self {
        socket.send(json!({"type": "session.created", "session": settings.fields}));
        Self {
            input_rate: settings.input_rate(),
            settings,
            detector: Detector::default(),
            buffered_samples: 0,
            items: 0,
            unanswered_tokens: 0,
            history_tokens: 0,
            response: None,
            owes_response: false,
            has_closed: false,
        }
    }

    pub async fn serve(&mut self, socket: &mut Socket) -> Served {
        while !self.has_closed {
            let cut_at = self.response.as_ref().and_then(|it| Some(it.interrupted?.0));
            match socket.next(self.response.as_mut().map(|it| &mut it.job), cut_at).await? {
                Input::Message(message) => self.handle(socket, &message),
                Input::Event(event) => {
                    if let Some(status) =
                        self.response.as_mut().and_then(|it| it.relay(socket, event))
                    {
                        self.end_response(socket, status);
                    }
                }
                Input::Deadline => self.end_response(socket, "cancelled"),
            }
        }
        Err(Ended::Close(CloseCode::Normal))
    }

    pub fn handle(&mut self, socket: &mut Socket, message: &Value) {
        if let Err((code, why)) = self.obey(socket, message) {
            error(socket, code, &why);
        }
    }

    fn obey(&mut self, socket: &mut Socket, message: &Value) -> Result<(), Objection> {
        let is_duplex = self.settings.is_duplex;
        match message["type"].as_str().unwrap_or_default() {
            "session.update" => {
                self.settings.update(&message["session"])?;
                socket.send(json!({"type": "session.updated", "session": self.settings.fields}));
            }
            "input_audio_buffer.append" => self.append(socket, message)?,
            "input_audio_buffer.commit" => self.commit(socket, message)?,
            "input_audio_buffer.clear" => {
                self.buffered_samples = 0;
                self.detector.stop();
                socket.send(json!({"type": "input_audio_buffer.cleared"}));
            }
            "conversation.item.create" => self.add_text(socket, &message["item"])?,
            "conversation.item.truncate" => echo(socket, message, "conversation.item.truncated"),
            "response.create" => self.respond(socket),
            "response.cancel" => self.cancel(socket, message["response_id"].as_str())?,
            "barge_in" if is_duplex => self.interrupt(socket, "barge_in"),
            "playback.ack" if is_duplex => echo(socket, message, "playback.acknowledged"),
            "session.heartbeat" if is_duplex => echo(socket, message, "session.heartbeat_ack"),
            "session.close" if is_duplex => self.has_closed = true,
            other => return Err(("invalid_event", format!("there is no event `{other}`"))),
        }
        Ok(())
    }

    fn append(&mut self, socket: &mut Socket, message: &Value) -> Result<(), Objection> {
        let pcm = audio_of(message).ok_or_else(|| invalid("`audio` must be 16-bit samples"))?;
        self.input_rate = match message["sample_rate_hz"].as_u64() {
            Some(rate) if self.settings.is_duplex && DUPLEX_RATES.contains(&rate) => rate as usize,
            _ => self.settings.input_rate(),
        };
        self.buffered_samples += pcm.len() / 2;
        let vad = self.settings.vad();
        // Duplex mode reports speech even without VAD.
        if vad.is_some() || self.settings.is_duplex {
            for edge in self.detector.hear(&pcm, self.input_rate, vad.map(|vad| vad.silence_ms)) {
                self.follow(socket, &edge);
            }
        }
        if let Some(text) = self.settings.take_opening() {
            self.unanswered_tokens += tokenizer::count(&text);
            self.respond(socket);
        }
        Ok(())
    }

    fn follow(&mut self, socket: &mut Socket, edge: &Edge) {
        self.report(socket, edge);
        if let Edge::Stopped(_) = edge {
            self.add_audio(socket);
            if self.settings.vad().is_some_and(|vad| vad.responds) {
                self.respond(socket);
            }
        } else if let Some(reason) = self.settings.barge_in() {
            self.interrupt(socket, reason);
        }
    }

    fn report(&self, socket: &mut Socket, edge: &Edge) {
        let (kind, key, ms) = match edge {
            Edge::Started(ms) => ("input_audio_buffer.speech_started", "audio_start_ms", ms),
            Edge::Stopped(ms) => ("input_audio_buffer.speech_stopped", "audio_end_ms", ms),
        };
        socket.send(json!({"type": kind, key: ms, "item_id": self.next_item_id()}));
    }

    fn commit(&mut self, socket: &mut Socket, message: &Value) -> Result<(), Objection> {
        if self.buffered_samples == 0 {
            return Err(invalid("there is no audio to commit"));
        }
        if let Some(edge) = self.detector.stop().filter(|_| self.settings.is_duplex) {
            self.report(socket, &edge);
        }
        self.add_audio(socket);
        if self.settings.is_duplex && message["create_response"] == true {
            self.respond(socket);
        }
        Ok(())
    }

    fn add_audio(&mut self, socket: &mut Socket) {
        self.unanswered_tokens += audio_tokens(take(&mut self.buffered_samples), self.input_rate);
        socket
            .send(json!({"type": "input_audio_buffer.committed", "item_id": self.next_item_id()}));
        self.add_item(socket, &json!([{"type": "input_audio"}]));
    }

    fn add_text(&mut self, socket: &mut Socket, item: &Value) -> Result<(), Objection> {
        let parts = item["content"].as_array().filter(|_| item["type"] == "message");
        let parts = parts.ok_or_else(|| invalid("`item` must be a message with `content`"))?;
        let texts = parts.iter().filter_map(|part| part["text"].as_str());
        self.unanswered_tokens += texts.map(tokenizer::count).sum::<usize>();
        self.add_item(socket, &item["content"]);
        Ok(())
    }

    fn add_item(&mut self, socket: &mut Socket, content: &Value) {
        let id = self.next_item_id();
        let item = json!({"id": id, "type": "message", "role": "user", "content": content});
        for kind in ["conversation.item.added", "conversation.item.done"] {
            socket.send(json!({"type": kind, "item": item}));
        }
        self.items += 1;
    }

    fn next_item_id(&self) -> String {
        format!("item_{}", self.items)
    }

    /// A new response displaces one that is under way.
    fn respond(&mut self, socket: &mut Socket) {
        self.owes_response = self.response.is_some();
        if self.owes_response {
            return self.interrupt(socket, "client_cancelled");
        }
        let (tokens, history_tokens) = (take(&mut self.unanswered_tokens), self.history_tokens);
        match (Question { tokens, history_tokens, ..self.settings.question() }).ask(&socket.engine)
        {
            Ok((job, work)) => self.response = Some(Response::begin(socket, job, work)),
            Err(why) => error(socket, "server_error", &why),
        }
    }

    fn cancel(&mut self, socket: &mut Socket, id: Option<&str>) -> Result<(), Objection> {
        if self.response.as_ref().is_some_and(|it| id.is_none_or(|id| id == it.id())) {
            self.interrupt(socket, "client_cancelled");
            return Ok(());
        }
        let is_duplex = self.settings.is_duplex;
        let code = if is_duplex { "response_not_active" } else { "response_cancel_not_active" };
        Err((code, "no such response is under way".to_owned()))
    }

    fn interrupt(&mut self, socket: &mut Socket, reason: &'static str) {
        let faults = &socket.engine.faults;
        let Some(response) = self.response.as_mut().filter(|_| !faults.ignore_cancel) else {
            return;
        };
        response.interrupted.get_or_insert((Instant::now() + faults.slow_cancel, reason));
        if faults.slow_cancel.is_zero() {
            self.end_response(socket, "cancelled");
        }
    }

    fn end_response(&mut self, socket: &mut Socket, status: &str) {
        if let Some(response) = self.response.take() {
            self.history_tokens = response.tokens();
            response.end(socket, status);
        }
        if self.owes_response {
            self.respond(socket);
        }
    }
}

/// For a message that changes nothing in the simulator.
fn echo(socket: &mut Socket, message: &Value, kind: &str) {
    let mut answer = message.clone();
    answer["type"] = json!(kind);
    socket.send(answer);
}

fn invalid(why: &str) -> Objection {
    ("invalid_request_error", why.to_owned())
}
