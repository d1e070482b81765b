//! `/v1/audio/speech/stream`: text in pieces, and the speech of each sentence in binary frames.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::protocol::frame::coding::CloseCode;

use super::sentences::Sentences;
use super::socket::{Ended, Input, Served, Socket};
use crate::sim::audio;
use crate::sim::engine::{Event, Job};
use crate::sim::faults::FAILURE;
use crate::sim::kind::Realtime;
use crate::sim::routes::speech;

const CONFIG_PATIENCE: Duration = Duration::from_secs(10);
const IDLE_PATIENCE: Duration = Duration::from_secs(30);
const LARGEST_TEXT: usize = 128 << 10;
/// What 0.30 announces, whatever the model makes.
const NOMINAL_RATE: u32 = 24_000;

pub async fn serve(socket: &mut Socket) -> Served {
    let config = match socket.message(CONFIG_PATIENCE).await? {
        Some(first) if first["type"] == "session.config" => Config::read(socket, first),
        Some(first) => {
            Err(format!("the first message must be session.config, not {}", first["type"]))
        }
        None => Err("no session.config came in time".to_owned()),
    };
    let config = config.map_err(|why| give_up(socket, &why))?;
    let backlog = VecDeque::new();
    let mut stream = Stream { socket, config, backlog, utterance: 0, sentence: 0, has_text: false };
    loop {
        let message = match stream.backlog.pop_front() {
            None => stream.socket.message(IDLE_PATIENCE).await?,
            waiting => waiting,
        };
        let message = message.ok_or_else(|| give_up(stream.socket, "the session was idle"))?;
        stream.handle(message).await?;
    }
}

struct Config {
    /// The fields of the speech route.
    body: Value,
    format: &'static str,
    streams: bool,
    sentences: Sentences,
}

impl Config {
    fn read(socket: &Socket, mut body: Value) -> Result<Self, String> {
        socket.engine.unknown_model(body["model"].as_str()).map_or(Ok(()), Err)?;
        let streams = body["stream_audio"] == true;
        let format = match body["response_format"].as_str().unwrap_or("wav") {
            "pcm" => "pcm",
            _ if streams => return Err("`stream_audio` needs the format pcm".to_owned()),
            "wav" => "wav",
            other => return Err(format!("only wav and pcm are simulated, not {other}")),
        };
        let sentences = Sentences::new(body["split_granularity"].as_str().unwrap_or("none"))
            .ok_or("`split_granularity` must be none, sentence or clause")?;
        body["stream"] = json!(streams);
        Ok(Self { body, format, streams, sentences })
    }
}

struct Stream<'a> {
    socket: &'a mut Socket,
    config: Config,
    /// The real server reads nothing while it speaks.
    backlog: VecDeque<Value>,
    utterance: usize,
    sentence: usize,
    has_text: bool,
}

/// How one sentence is going.
#[derive(Default)]
struct Spoken {
    /// `audio.start`, until it is sent.
    start: Option<Value>,
    bytes: usize,
    failed: bool,
}

impl Stream<'_> {
    async fn handle(&mut self, message: Value) -> Result<(), Ended> {
        match (message["type"].as_str().unwrap_or_default(), message["text"].as_str()) {
            ("input.text", Some(text)) if text.len() <= LARGEST_TEXT => {
                self.has_text |= !text.is_empty();
                for sentence in self.config.sentences.feed(text) {
                    self.speak(&sentence).await?;
                }
            }
            ("input.text", _) => error(self.socket, "`text` must be a string of up to 128 KiB"),
            ("input.done", _) => self.finish_utterance().await?,
            ("session.config", _) if self.has_text => {
                error(self.socket, "send input.done before another session.config");
            }
            ("session.config", _) => match Config::read(self.socket, message) {
                Ok(config) => self.config = config,
                Err(why) => error(self.socket, &why),
            },
            ("session.close", _) => return Err(Ended::Close(CloseCode::Normal)),
            (other, _) => error(self.socket, &format!("there is no message of type `{other}`")),
        }
        Ok(())
    }

    async fn finish_utterance(&mut self) -> Result<(), Ended> {
        if let Some(rest) = self.config.sentences.flush() {
            self.speak(&rest).await?;
        }
        self.socket.send(json!({
            "type": "session.done", "utterance_index": self.utterance,
            "total_sentences": self.sentence,
        }));
        (self.utterance, self.sentence, self.has_text) = (self.utterance + 1, 0, false);
        Ok(())
    }

    async fn speak(&mut self, text: &str) -> Result<(), Ended> {
        let mut spoken = Spoken { start: Some(self.start(text)), ..Spoken::default() };
        if self.is_old() {
            self.announce(&mut spoken);
        }
        match self.submit(text) {
            Ok(job) => self.relay(job, &mut spoken).await?,
            Err(why) => self.fail(&why, &mut spoken),
        }
        self.announce(&mut spoken);
        self.socket.send(json!({
            "type": "audio.done", "utterance_index": self.utterance,
            "sentence_index": self.sentence, "total_bytes": spoken.bytes, "error": spoken.failed,
        }));
        self.sentence += 1;
        Ok(())
    }

    fn submit(&mut self, text: &str) -> Result<Job, String> {
        self.config.body["input"] = json!(text);
        let work = speech::work(&self.socket.engine, &self.config.body).map_err(|it| it.message)?;
        self.socket.engine.start(&work).ok_or_else(|| FAILURE.to_owned())
    }

    async fn relay(&mut self, mut job: Job, spoken: &mut Spoken) -> Result<(), Ended> {
        let mut whole = Vec::new();
        loop {
            match self.socket.next(Some(&mut job), None).await? {
                Input::Message(message) => self.backlog.push_back(message),
                Input::Event(Event::Audio { pcm, .. }) if self.config.streams => {
                    self.send_audio(pcm, spoken);
                }
                Input::Event(Event::Audio { pcm, .. }) => whole.extend(pcm),
                Input::Event(Event::Failed(why)) => {
                    self.fail(why, spoken);
                    return Ok(());
                }
                Input::Event(Event::Done) => break,
                _ => {}
            }
        }
        if self.config.format == "wav" {
            whole = audio::wav_file(self.socket.engine.options.sample_rate, &whole);
        }
        if !self.config.streams {
            self.send_audio(whole, spoken);
        }
        spoken.failed = self.socket.engine.faults.false_status(job.number).is_some();
        Ok(())
    }

    fn start(&self, text: &str) -> Value {
        let mut start = json!({
            "type": "audio.start", "utterance_index": self.utterance,
            "sentence_index": self.sentence, "sentence_text": text, "format": self.config.format,
        });
        if self.config.streams && self.is_old() {
            start["sample_rate"] = json!(NOMINAL_RATE);
        } else if self.config.streams {
            start["sample_rate"] = json!(self.socket.engine.options.sample_rate);
            start["channels"] = json!(1);
        }
        start
    }

    /// 0.30 announces a sentence before it generates, and 0.32 with the first audio.
    fn is_old(&self) -> bool {
        self.socket.engine.options.realtime == Realtime::Segments
    }

    fn announce(&mut self, spoken: &mut Spoken) {
        if let Some(start) = spoken.start.take() {
            self.socket.send(start);
        }
    }

    fn send_audio(&mut self, bytes: Vec<u8>, spoken: &mut Spoken) {
        self.announce(spoken);
        spoken.bytes += bytes.len();
        self.socket.send_bytes(bytes);
    }

    fn fail(&mut self, why: &str, spoken: &mut Spoken) {
        self.announce(spoken);
        let why = format!("sentence {} of utterance {}: {why}", self.sentence, self.utterance);
        let mut error = json!({"type": "error", "message": why});
        if spoken.bytes > 0 {
            error["partial_audio"] = json!(true);
        }
        self.socket.send(error);
        spoken.failed = true;
    }
}

fn error(socket: &mut Socket, why: &str) {
    socket.send(json!({"type": "error", "message": why}));
}

/// The real server sends no close frame here.
fn give_up(socket: &mut Socket, why: &str) -> Ended {
    error(socket, why);
    Ended::Dropped
}
