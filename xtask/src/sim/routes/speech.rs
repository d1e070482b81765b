//! `POST /v1/audio/speech`: raw audio, events or a whole file.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::reply::{self, Answer, EVENT_STREAM, Output, Refusal};
use super::{count, flag, optional, required, submit};
use crate::sim::engine::{Call, Engine, Event};
use crate::sim::timing::Work;
use crate::sim::{audio, tokenizer};

const MAX_FRAMES: usize = 4096;
/// Without `max_new_tokens`, the real server allows this many frames for each token, and the least.
const CAP_FRAMES: (usize, usize) = (12, 192);

pub async fn answer(engine: &Arc<Engine>, call: &Call) -> Answer {
    let work = work(engine, &call.body)?;
    let rate = engine.options.sample_rate;
    if optional(&call.body, "sample_rate")?.is_some_and(|asked: u32| asked != rate) {
        return Err(Refusal::bad(format!("the only `sample_rate` of this model is {rate}")));
    }
    let format = optional(&call.body, "response_format")?.unwrap_or("wav");
    let (format, content_type, mut header) = match format {
        "wav" => ("wav", "audio/wav", Some(audio::wav_header(rate, u32::MAX))),
        "pcm" => ("pcm", "audio/pcm", None),
        other => return Err(Refusal::bad(format!("only wav and pcm are simulated, not {other}"))),
    };
    match (optional(&call.body, "stream_format")?, flag(&call.body, "stream")?) {
        (Some("audio"), _) => {
            let encode = move |event| match event {
                Event::Audio { pcm, .. } => Some([header.take().unwrap_or_default(), pcm].concat()),
                Event::Failed(_) | Event::Cut => None,
                _ => Some(Vec::new()),
            };
            Ok(reply::stream(engine, content_type, submit(engine, call, &work)?, encode))
        }
        (Some("sse"), _) | (None, true) => {
            let job = submit(engine, call, &work)?;
            let mut events = Events { work, format, header, sent_audio: false };
            Ok(reply::stream(engine, EVENT_STREAM, job, move |event| events.encode(event)))
        }
        (None, false) => {
            let Output { pcm, .. } = Output::of(submit(engine, call, &work)?).await?;
            let file = if format == "wav" { audio::wav_file(rate, &pcm) } else { pcm };
            let mut reply = reply::whole(content_type, file);
            let (input, output) = (work.prompt_tokens, work.audio_frames);
            let headers = reply.headers_mut();
            headers.insert("x-vllm-omni-input-tokens", input.into());
            headers.insert("x-vllm-omni-output-tokens", output.into());
            headers.insert("x-vllm-omni-total-tokens", (input + output).into());
            Ok(reply)
        }
        (Some(other), _) => {
            Err(Refusal::bad(format!("`stream_format` must be audio or sse, not {other}")))
        }
    }
}

pub fn work(engine: &Engine, body: &Value) -> Result<Work, Refusal> {
    let input: &str = required(body, "input")?;
    if input.trim().is_empty() {
        return Err(Refusal::bad("`input` must not be blank"));
    }
    // Chinese and Japanese have no spaces; each character takes about as long as a word.
    let words_in = |run: &str| run.chars().filter(|&c| c >= '\u{3040}').count().max(1);
    let words = input.split_whitespace().map(words_in).sum();
    let frames = audio::frames_for(words, engine.options.output_scale);
    let asked = count(body, "max_new_tokens", MAX_FRAMES)?;
    let (limit, prompt_tokens) = (asked.unwrap_or(MAX_FRAMES), tokenizer::count(input));
    let cap = (CAP_FRAMES.0 * prompt_tokens).clamp(CAP_FRAMES.1, MAX_FRAMES);
    Ok(Work {
        prompt_tokens,
        spoken: engine.faults.misspeak(input),
        audio_frames: frames.min(limit),
        most_frames: asked.unwrap_or(cap),
        first_chunk_frames: optional(body, "initial_codec_chunk_frames")?,
        truncated: frames > limit,
        streams: flag(body, "stream")? || !body["stream_format"].is_null(),
        ..Work::default()
    })
}

struct Events {
    work: Work,
    format: &'static str,
    header: Option<Vec<u8>>,
    sent_audio: bool,
}

impl Events {
    fn encode(&mut self, event: Event) -> Option<Vec<u8>> {
        let text = match event {
            Event::Audio { pcm, .. } => {
                self.sent_audio = true;
                self.header.take().into_iter().chain([pcm]).map(|part| self.delta(&part)).collect()
            }
            Event::Done => self.done(),
            Event::Failed(why) => self.error(why),
            Event::Cut => return None,
            _ => String::new(),
        };
        Some(text.into_bytes())
    }

    fn delta(&self, bytes: &[u8]) -> String {
        let audio = BASE64_STANDARD.encode(bytes);
        named("speech.audio.delta", json!({"audio": audio, "response_format": self.format}))
    }

    fn done(&self) -> String {
        let (input, output) = (self.work.prompt_tokens, self.work.audio_frames);
        let usage = json!({
            "input_tokens": input, "output_tokens": output, "total_tokens": input + output,
            "input_token_details": {"text_tokens": input, "audio_tokens": 0},
        });
        named("speech.audio.done", json!({"usage": usage}))
    }

    fn error(&self, why: &str) -> String {
        let mut error = json!({"message": why, "type": "server_error", "param": null, "code": 500});
        if self.sent_audio {
            (error["partial_audio"], error["action"]) = (json!(true), json!("discard"));
        }
        named("speech.audio.error", json!({"error": error}))
    }
}

fn named(name: &str, mut data: Value) -> String {
    data["type"] = json!(name);
    format!("event: {name}\ndata: {data}\n\n")
}
