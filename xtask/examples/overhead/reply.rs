//! The mock's replies, rendered ahead of the run in the wire formats of vLLM and vLLM-Omni.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::scenario::{Protocol, Workload};
use crate::session;

pub const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
pub const WORDS: [&str; 8] = ["the", "gate", "compares", "each", "run", "with", "its", "baseline"];
pub const PROMPT_TOKENS: usize = 32;

const SAMPLE_RATE: u32 = 24_000;
const FRAME_SAMPLES: usize = 1920;
const LAST_CHUNK: &[u8] = b"0\r\n\r\n";

pub struct Reply {
    /// Sent as soon as the request is read, as the real servers do.
    pub head: Vec<u8>,
    /// One write each.
    pub chunks: Vec<Vec<u8>>,
    /// The chunk whose latency is compared: the first token, or the first audio if there is any.
    pub timed: usize,
}

/// With `running_usage`, each text event carries the tokens so far.
pub fn render(workload: &Workload, running_usage: bool) -> Reply {
    let (content_type, mut chunks) = match workload.protocol {
        Protocol::Realtime => return realtime(workload),
        Protocol::Speech => ("audio/pcm", vec![http_chunk(&samples(workload)); workload.chunks]),
        _ => ("text/event-stream; charset=utf-8", chat(workload, running_usage)),
    };
    if let Some(last) = chunks.last_mut() {
        last.extend(LAST_CHUNK);
    }
    let head = format!(
        "HTTP/1.1 200 OK\r\ndate: Fri, 25 Dec 2026 11:44:45 GMT\r\nserver: uvicorn\r\n\
         content-type: {content_type}\r\nvary: Origin\r\ntransfer-encoding: chunked\r\n\r\n"
    );
    let timed = usize::from(workload.protocol == Protocol::OmniChat);
    Reply { head: head.into_bytes(), chunks, timed }
}

/// The whole response to a request that is not measured.
pub fn unmeasured(route: &str) -> Vec<u8> {
    let models = format!(r#"{{"object":"list","data":[{{"id":"{MODEL}","root":"{MODEL}"}}]}}"#);
    let tokens = format!(r#"{{"count":{PROMPT_TOKENS},"tokens":{:?}}}"#, [100; PROMPT_TOKENS]);
    let (status, body) = match route {
        "/health" => ("200 OK", ""),
        "/v1/models" => ("200 OK", models.as_str()),
        "/tokenize" => ("200 OK", tokens.as_str()),
        _ => ("404 Not Found", r#"{"detail":"Not Found"}"#),
    };
    let headers = format!("content-length: {}\r\ncontent-type: application/json", body.len());
    format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").into_bytes()
}

/// In one reply.
pub fn tokens(workload: &Workload) -> usize {
    workload.chunks - audio_chunks(workload)
}

/// In one reply.
pub fn audio_seconds(workload: &Workload) -> f64 {
    (audio_chunks(workload) * workload.frames * FRAME_SAMPLES) as f64 / f64::from(SAMPLE_RATE)
}

fn audio_chunks(workload: &Workload) -> usize {
    match workload.protocol {
        Protocol::Text => 0,
        Protocol::Speech => workload.chunks,
        Protocol::OmniChat | Protocol::Realtime => workload.chunks / 2,
    }
}

/// Omni chat alternates between a token and a piece of audio.
fn chat(workload: &Workload, running_usage: bool) -> Vec<Vec<u8>> {
    let omni = workload.protocol == Protocol::OmniChat;
    let text_fields = |tokens: usize| {
        let usage = if running_usage { usage(tokens) } else { String::new() };
        format!("{usage}{}", if omni { r#","modality":"text","metrics":{}"# } else { "" })
    };
    let chunk = |position: usize| {
        let last = position + 1 == workload.chunks;
        let finish = if last { r#""length""# } else { "null" };
        let mut chunk = Vec::new();
        if position == 0 {
            let opening = choice(r#""role":"assistant","content":"""#, "null");
            chunk.extend(event(&opening, &text_fields(0)));
        }
        if omni && position % 2 == 1 {
            chunk.extend(audio_event(workload, finish));
        } else {
            let token = if omni { position / 2 } else { position };
            let delta = format!(r#""content":" {}""#, WORDS[token % WORDS.len()]);
            chunk.extend(event(&choice(&delta, finish), &text_fields(token + 1)));
        }
        if last {
            chunk.extend(event("", &usage(tokens(workload))));
            chunk.extend(http_chunk(b"data: [DONE]\n\n"));
        }
        chunk
    };
    (0..workload.chunks).map(chunk).collect()
}

/// It alternates as omni chat does.
fn realtime(workload: &Workload) -> Reply {
    let part = |kind: &str, mut event: Value| {
        event["type"] = json!(format!("response.{kind}"));
        (event["response_id"], event["item_id"]) = (json!("resp_0"), json!("item_1"));
        session::event(&event)
    };
    let audio = part("output_audio.delta", json!({"delta": STANDARD.encode(samples(workload))}));
    let chunk = |position: usize| {
        let word = json!({"delta": format!(" {}", WORDS[position / 2 % WORDS.len()])});
        if position % 2 == 1 { audio.clone() } else { part("output_audio_transcript.delta", word) }
    };
    let mut chunks = Vec::from_iter((0..workload.chunks).map(chunk));
    let usage = json!({"input_tokens": PROMPT_TOKENS, "output_tokens": tokens(workload)});
    let response = json!({"id": "resp_0", "status": "completed", "usage": usage});
    if let Some(last) = chunks.last_mut() {
        last.extend(part("output_audio.done", json!({})));
        last.extend(part("done", json!({"response": response})));
    }
    let head = part("created", json!({"response": {"id": "resp_0", "status": "in_progress"}}));
    Reply { head, chunks, timed: 1 }
}

fn audio_event(workload: &Workload, finish: &str) -> Vec<u8> {
    let delta = format!(r#""content":"{}""#, STANDARD.encode(wav(&samples(workload))));
    let (usage, count) = (usage(0), workload.frames * FRAME_SAMPLES);
    let metadata = format!(
        r#"{{"format":"wav","sample_rate_hz":{SAMPLE_RATE},"frame_count":{count},"channels":1}}"#
    );
    let fields =
        format!(r#"{usage},"modality":"audio","metrics":{{}},"audio_metadata":{metadata}"#);
    event(&choice(&delta, finish), &fields)
}

fn event(choice: &str, fields: &str) -> Vec<u8> {
    let identity = r#""id":"chatcmpl-a3f73bafeb547378","object":"chat.completion.chunk""#;
    let json = format!(
        r#"{{{identity},"created":1798199085,"model":"{MODEL}","choices":[{choice}]{fields}}}"#
    );
    http_chunk(format!("data: {json}\n\n").as_bytes())
}

fn choice(delta: &str, finish: &str) -> String {
    format!(
        r#"{{"index":0,"delta":{{{delta}}},"logprobs":null,"finish_reason":{finish},"token_ids":null}}"#
    )
}

fn usage(tokens: usize) -> String {
    let total = PROMPT_TOKENS + tokens;
    let counts = format!(
        r#""prompt_tokens":{PROMPT_TOKENS},"total_tokens":{total},"completion_tokens":{tokens}"#
    );
    format!(r#","usage":{{{counts},"completion_tokens_details":null}}"#)
}

/// A tone, since a client may take silence for a fault.
fn samples(workload: &Workload) -> Vec<u8> {
    let sample = |position: usize| (8000.0 * (position as f64 / 10.0).sin()) as i16;
    (0..workload.frames * FRAME_SAMPLES)
        .flat_map(|position| sample(position).to_le_bytes())
        .collect()
}

/// Mono, 16 bits.
fn wav(samples: &[u8]) -> Vec<u8> {
    let length = samples.len() as u32;
    let parts: [&[u8]; 8] = [
        b"RIFF",
        &(36 + length).to_le_bytes(),
        b"WAVEfmt \x10\0\0\0\x01\0\x01\0",
        &SAMPLE_RATE.to_le_bytes(),
        &(2 * SAMPLE_RATE).to_le_bytes(),
        b"\x02\0\x10\0data",
        &length.to_le_bytes(),
        samples,
    ];
    parts.concat()
}

fn http_chunk(content: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", content.len()).as_bytes(), content, b"\r\n"].concat()
}
