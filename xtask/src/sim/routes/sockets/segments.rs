//! `/v1/realtime` as in 0.30, where each 5 s of input is a prompt of its own.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::answer::{Question, audio_tokens};
use super::socket::{Input, Served, Socket, audio_of};
use crate::sim::engine::{Event, Job};
use crate::sim::routes::now;

const INPUT_RATE: usize = 16_000;
const SEGMENT_SAMPLES: usize = 5 * INPUT_RATE;

pub async fn serve(socket: &mut Socket) -> Served {
    socket.send(json!({"type": "session.created", "id": "sess-sim", "created": now()}));
    let mut session = Session { socket, knows_model: false, turn: Turn::default() };
    loop {
        match session.socket.next(session.turn.job.as_mut(), None).await? {
            Input::Message(message) => session.handle(&message),
            Input::Event(event) => session.relay(event),
            Input::Deadline => {}
        }
        session.advance();
    }
}

struct Session<'a> {
    socket: &'a mut Socket,
    knows_model: bool,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    has_begun: bool,
    has_all_input: bool,
    unanswered_samples: usize,
    job: Option<Job>,
    text: String,
    prompt_tokens: usize,
    text_tokens: usize,
    has_audio: bool,
}

impl Session<'_> {
    fn handle(&mut self, message: &Value) {
        match message["type"].as_str().unwrap_or_default() {
            _ if message.is_null() => self.error("invalid_json", "the message is not JSON"),
            "session.update" => self.choose_model(message["model"].as_str()),
            "input_audio_buffer.append" => match audio_of(message).filter(|pcm| !pcm.is_empty()) {
                Some(pcm) => self.turn.unanswered_samples += pcm.len() / 2,
                None => self.error("invalid_audio", "`audio` must be base64 of 16-bit samples"),
            },
            "input_audio_buffer.commit" if !self.knows_model => {
                self.error("model_not_validated", "name the model in a session.update first");
            }
            "input_audio_buffer.commit" if message["final"] == true => {
                self.turn.has_all_input = true;
            }
            "input_audio_buffer.commit" => self.turn.has_begun = true,
            other => self.error("unknown_event", &format!("there is no event `{other}`")),
        }
    }

    fn choose_model(&mut self, model: Option<&str>) {
        match self.socket.engine.unknown_model(model) {
            Some(why) => self.error("model_not_found", &why),
            None if model.is_none() => self.error("invalid_event", "`model` is required"),
            None => self.knows_model = true,
        }
    }

    /// Segments are answered one after another.
    fn advance(&mut self) {
        let Turn { has_begun: true, job: None, has_all_input, unanswered_samples, .. } = self.turn
        else {
            return;
        };
        if self.socket.engine.pipeline.async_chunk && unanswered_samples >= SEGMENT_SAMPLES {
            self.answer(SEGMENT_SAMPLES);
        } else if has_all_input && unanswered_samples > 0 {
            self.answer(unanswered_samples);
        } else if has_all_input {
            let Turn { text, prompt_tokens, text_tokens, .. } = &self.turn;
            let usage = json!({
                "prompt_tokens": prompt_tokens, "completion_tokens": text_tokens,
                "total_tokens": prompt_tokens + text_tokens,
            });
            self.socket.send(json!({"type": "transcription.done", "text": text, "usage": usage}));
            self.end_turn();
        }
    }

    fn answer(&mut self, samples: usize) {
        self.turn.unanswered_samples -= samples;
        let tokens = audio_tokens(samples, INPUT_RATE);
        self.turn.prompt_tokens += tokens;
        match (Question { tokens, ..Question::default() }).ask(&self.socket.engine) {
            Ok((job, _)) => self.turn.job = Some(job),
            Err(why) => self.fail(&why),
        }
    }

    fn relay(&mut self, event: Event) {
        match event {
            Event::Token { text, .. } => {
                self.turn.text += text;
                self.turn.text_tokens += 1;
                self.socket.send(json!({"type": "transcription.delta", "delta": text}));
            }
            Event::Audio { pcm, .. } => {
                self.turn.has_audio = true;
                self.socket.send(json!({
                    "type": "response.output_audio.delta", "audio": BASE64_STANDARD.encode(pcm),
                    "format": "pcm16", "sample_rate_hz": self.socket.engine.options.sample_rate,
                }));
            }
            Event::Done => self.turn.job = None,
            Event::Failed(why) => self.fail(why),
            _ => {}
        }
    }

    fn fail(&mut self, why: &str) {
        self.error("processing_error", why);
        self.end_turn();
    }

    /// Input that has not been answered is lost, as on the real server.
    fn end_turn(&mut self) {
        let has_audio = std::mem::take(&mut self.turn).has_audio;
        self.socket.send(json!({"type": "response.output_audio.done", "has_audio": has_audio}));
    }

    fn error(&mut self, code: &str, why: &str) {
        self.socket.send(json!({"type": "error", "error": why, "code": code}));
    }
}
