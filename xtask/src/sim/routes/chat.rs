//! `POST /v1/chat/completions`: text, with audio interleaved.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::reply::{self, Answer, EVENT_STREAM, Output, Refusal};
use super::text::{self, Envelope};
use super::{flag, optional, required, submit};
use crate::sim::engine::{Call, Engine, Event};
use crate::sim::timing::Work;
use crate::sim::trace::StageTrace;
use crate::sim::{audio, tokenizer};

const DEFAULT_MAX_TOKENS: usize = 2048;
const MAX_FRAMES: usize = 4096;
const TOKENS_PER_MEDIA_PART: usize = 64;

pub async fn answer(engine: &Arc<Engine>, call: &Call) -> Answer {
    let streams = flag(&call.body, "stream")?;
    let work = Work { streams, ..work(engine, &call.body)? };
    let reports_stages = flag(&call.body, "return_stage_metrics")?;
    let format = match optional(&call.body["audio"], "format")?.unwrap_or("wav") {
        "wav" => "wav",
        "pcm" | "pcm16" => "pcm",
        other => return Err(Refusal::bad(format!("only wav and pcm are simulated, not {other}"))),
    };
    let job = submit(engine, call, &work)?;
    let object = if streams { "chat.completion.chunk" } else { "chat.completion" };
    let envelope =
        Envelope::new(engine, call, &work, format!("chatcmpl-sim-{}", job.number), object);
    let (sample_rate, metrics) = (engine.options.sample_rate, Value::Null);
    let mut chat =
        Chat { work, envelope, format, sample_rate, reports_stages, metrics, finished: false };
    if streams {
        Ok(reply::stream(engine, EVENT_STREAM, job, move |event| chat.encode(event)))
    } else {
        Ok(reply::json(200, &chat.whole(Output::of(job).await?)))
    }
}

fn work(engine: &Engine, body: &Value) -> Result<Work, Refusal> {
    let prompt = Prompt::read(&body["messages"])?;
    let prompt_tokens = tokenizer::count(&prompt.text) + prompt.media_parts * TOKENS_PER_MEDIA_PART;
    let sampling = body["sampling_params_list"].get(0).unwrap_or(body);
    let mut work = text::work(engine, sampling, prompt_tokens, DEFAULT_MAX_TOKENS)?;
    let modalities: Vec<&str> = optional(body, "modalities")?.unwrap_or(vec!["text", "audio"]);
    if let Some(other) = modalities.iter().find(|name| !["text", "audio"].contains(name)) {
        return Err(Refusal::bad(format!("the modality `{other}` is not supported")));
    }
    if modalities.contains(&"audio") {
        speak(engine, &mut work);
    }
    Ok(work)
}

/// Adds the speech of a reply to its text.
pub fn speak(engine: &Engine, work: &mut Work) {
    let frames = audio::frames_for(work.text_tokens, engine.options.output_scale);
    work.audio_frames = frames.min(MAX_FRAMES);
    let reply: String = (0..work.text_tokens).map(tokenizer::reply_token).collect();
    work.spoken = engine.faults.misspeak(&reply);
}

pub struct Prompt {
    pub text: String,
    media_parts: usize,
}

impl Prompt {
    pub fn read(messages: &Value) -> Result<Self, Refusal> {
        let messages = messages.as_array().filter(|messages| !messages.is_empty());
        let (mut texts, mut media_parts) = (Vec::new(), 0);
        for message in messages.ok_or_else(|| Refusal::bad("`messages` must list a message"))? {
            required::<&str>(message, "role")?;
            let Some(parts) = message["content"].as_array() else {
                texts.push(required::<&str>(message, "content")?);
                continue;
            };
            for part in parts {
                let (kind, source) = match required(part, "type")? {
                    "text" => {
                        texts.push(required(part, "text")?);
                        continue;
                    }
                    kind @ ("image_url" | "audio_url" | "video_url") => (kind, "url"),
                    kind @ "input_audio" => (kind, "data"),
                    other => return Err(Refusal::bad(format!("unknown part type `{other}`"))),
                };
                required::<&str>(&part[kind], source)?;
                media_parts += 1;
            }
        }
        Ok(Self { text: texts.join("\n"), media_parts })
    }
}

struct Chat {
    work: Work,
    envelope: Envelope,
    format: &'static str,
    sample_rate: u32,
    reports_stages: bool,
    /// The stages finished so far; null until there is one.
    metrics: Value,
    finished: bool,
}

impl Chat {
    fn encode(&mut self, event: Event) -> Option<Vec<u8>> {
        Some(match event {
            Event::Admitted => Vec::new(),
            Event::StageDone(stage) => {
                self.report(&stage);
                Vec::new()
            }
            Event::Token { text, last } => {
                let opening = (self.envelope.tokens == 0).then(|| self.opening());
                self.envelope.tokens += 1;
                let ends_reply = last && self.work.audio_frames == 0;
                let mut token = self.chunk("text", json!({"content": text}), ends_reply);
                token["choices"][0]["token_ids"] = Value::Null;
                if last {
                    token["choices"][0]["stop_reason"] = Value::Null;
                }
                text::events(opening.into_iter().chain([self.with_metrics(token, last)]))
            }
            Event::Audio { pcm, last, .. } => {
                let delta = json!({"role": "assistant", "content": self.base64(&pcm)});
                let mut chunk = self.chunk("audio", delta, last);
                chunk["usage"] = self.envelope.usage(0);
                let choice = &mut chunk["choices"][0];
                (choice["stop_reason"], choice["token_ids"]) = (Value::Null, Value::Null);
                choice["audio_metadata"] = json!({
                    "format": self.format, "sample_rate_hz": self.sample_rate,
                    "frame_count": pcm.len() / 2, "channels": 1,
                });
                text::events([self.with_metrics(chunk, last)])
            }
            Event::Done => {
                let stop = json!({"index": 0, "delta": {}, "finish_reason": "stop"});
                let stop = (!self.finished).then(|| self.envelope.chunk(stop));
                let totals = self.envelope.totals().map(|totals| match self.reports_stages {
                    true => self.with_metrics(totals, true),
                    false => totals,
                });
                text::last_events(stop.into_iter().chain(totals))
            }
            Event::Failed(_) => text::failure(),
            Event::Cut => return None,
        })
    }

    fn whole(mut self, output: Output) -> Value {
        output.stages.iter().for_each(|stage| self.report(stage));
        self.envelope.tokens = self.work.text_tokens;
        let mut message = json!({"role": "assistant", "content": output.text});
        if !output.pcm.is_empty() {
            message["audio"] = json!({"data": self.base64(&output.pcm)});
        }
        let choice =
            json!({"index": 0, "message": message, "finish_reason": self.work.finish_reason()});
        self.with_metrics(self.envelope.whole(choice), true)
    }

    fn opening(&mut self) -> Value {
        let mut chunk = self.chunk("text", json!({"role": "assistant", "content": ""}), false);
        (chunk["prompt_token_ids"], chunk["prompt_text"]) = (Value::Null, Value::Null);
        chunk
    }

    fn chunk(&mut self, modality: &str, delta: Value, ends_reply: bool) -> Value {
        self.finished = ends_reply;
        let reason = if modality == "text" { self.work.finish_reason() } else { "stop" };
        let mut choice =
            json!({"index": 0, "logprobs": null, "finish_reason": ends_reply.then_some(reason)});
        choice["delta"] = delta;
        let mut chunk = self.envelope.chunk(choice);
        chunk["modality"] = json!(modality);
        chunk
    }

    fn report(&mut self, stage: &StageTrace) {
        stage.report(&mut self.metrics, &self.work, self.sample_rate);
    }

    /// Only the part that ends a stage says which stage that is.
    fn with_metrics(&self, mut part: Value, ends_stage: bool) -> Value {
        part["metrics"] = match &self.metrics {
            Value::Null => json!({}),
            _ if !self.reports_stages => Value::Null,
            metrics if ends_stage => metrics.clone(),
            metrics => json!({"stage_metrics": metrics["stage_metrics"]}),
        };
        part
    }

    fn base64(&self, pcm: &[u8]) -> String {
        match self.format {
            "wav" => BASE64_STANDARD.encode(audio::wav_file(self.sample_rate, pcm)),
            _ => BASE64_STANDARD.encode(pcm),
        }
    }
}
