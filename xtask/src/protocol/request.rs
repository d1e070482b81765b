//! Request bodies.

use serde_json::{Map, Value, json};

use super::Body;
use crate::config::{Backend, Dataset, Layout, Locale, Workload};
use crate::workload::{Attachment, Piece, Prompt};

const READ_ALOUD: &str = "Read the user's text aloud, word for word, and say nothing else.";
const ESSENTIAL: [&str; 7] =
    ["model", "input", "prompt", "messages", "ref_audio", "max_tokens", "size"];
/// Stands around an attachment's number while the rest of a body becomes JSON text.
const MARK: &str = "attachment-6f1c0e5ab37d49c2";

pub fn body(model: &str, workload: &Workload, prompt: &Prompt) -> Body {
    let fields = fields(model, workload, prompt);
    match &workload.visual {
        Some(visual) => super::visual::body(fields, workload, visual, prompt),
        None => json_body(&fields.into(), prompt),
    }
}

/// With the prompt's attachments in place of their marks.
pub(super) fn json_body(json: &Value, prompt: &Prompt) -> Body {
    Body { content_type: "application/json".to_owned(), pieces: pieces(&json.to_string(), prompt) }
}

/// The fields that the gate adds by itself, and without which the request is still the case's.
pub fn own_fields(model: &str, workload: &Workload, prompt: &Prompt) -> Vec<String> {
    let is_own = |key: &String| {
        let is_asked =
            workload.extra_body.contains_key(key) && !workload.implied_fields.contains(key);
        let is_needed =
            ESSENTIAL.contains(&key.as_str()) || key == "stream" && workload.backend.writes();
        !is_asked && !is_needed && !prompt.fields.contains_key(key)
    };
    fields(model, workload, prompt).into_iter().map(|(key, _)| key).filter(is_own).collect()
}

pub(super) fn fields(model: &str, workload: &Workload, prompt: &Prompt) -> Map<String, Value> {
    if let Some(visual) = &workload.visual {
        return super::visual::fields(model, workload, visual, prompt);
    }
    let mut body = match workload.backend {
        // Naming both `stream` and `stream_format` is the one form that every release streams raw.
        Backend::Speech => json!({
            "input": prompt.text, "stream": true, "stream_format": "audio", "response_format": "pcm",
        }),
        Backend::SpeechStream => json!({
            "type": "session.config", "stream_audio": true, "response_format": "pcm", "split_granularity": "sentence",
        }),
        // The rest of a realtime session's settings depends on the protocol that its server speaks.
        Backend::RealtimeChat | Backend::RealtimeSpeech => json!({}),
        Backend::OmniChat => chat(workload, prompt, &["text", "audio"]),
        // Left out, `modalities` means everything, and an omni model would speak.
        Backend::Chat => chat(workload, prompt, &["text"]),
        Backend::Completions | Backend::Images | Backend::ImageEdits | Backend::Videos => {
            text(workload, prompt, json!({ "prompt": prompt.text }))
        }
    };
    body["model"] = model.into();
    if workload.outputs().stages {
        body["return_stage_metrics"] = true.into();
    }
    for (key, value) in &workload.extra_body {
        body[key] = value.clone();
    }
    add_defaults(&mut body, &dataset_fields(&workload.dataset));
    for (key, value) in &prompt.fields {
        body[key] = value.clone();
    }
    if prompt.reference.is_some() {
        body["ref_audio"] = mark(prompt.media.len()).into();
    }
    let mut fields = body.as_object_mut().map(std::mem::take).unwrap_or_default();
    // A null in `extra_body` leaves that field to the server.
    fields.retain(|key, value| !value.is_null() || !workload.extra_body.contains_key(key));
    fields
}

/// What a dataset needs of the server, unless the case says otherwise.
fn dataset_fields(dataset: &Dataset) -> Value {
    let task = |task: &str, locale: Locale| json!({ "task_type": task, "language": locale.language(), "max_new_tokens": 2048 });
    let sound = |inside: bool| json!({ "mm_processor_kwargs": { "use_audio_in_video": inside } });
    let Dataset::Local(local) = dataset else { return Value::Null };
    match local.layout {
        Layout::SeedTts(locale) => task("Base", locale),
        Layout::SeedTtsDesign(locale) => task("VoiceDesign", locale),
        Layout::WorldSense => sound(true),
        Layout::DailyOmni => sound(false),
        Layout::SeedTtsText(_) | Layout::JsonLines => Value::Null,
    }
}

/// At any depth, so that a case which sets a video's frame rate does not lose its sound.
pub(super) fn add_defaults(value: &mut Value, defaults: &Value) {
    if let (Value::Object(fields), Value::Object(defaults)) = (value, defaults) {
        for (key, default) in defaults {
            add_defaults(fields.entry(key).or_insert_with(|| default.clone()), default);
        }
    }
}

fn mark(attachment: usize) -> String {
    format!("{MARK}{attachment}{MARK}")
}

/// The JSON text, with each mark replaced by the attachment that it stands for.
fn pieces(json: &str, prompt: &Prompt) -> Vec<Piece> {
    let piece = |(position, part): (usize, &str)| {
        let number = part.parse().ok().filter(|_| position % 2 == 1);
        let attachment = number.and_then(|n| prompt.media.iter().chain(&prompt.reference).nth(n));
        attachment.map_or_else(|| part.to_owned().into(), |attachment| attachment.content.clone())
    };
    json.split(MARK).enumerate().map(piece).collect()
}

pub(super) fn system_prompt(workload: &Workload) -> Option<&str> {
    let own = workload.dataset.is_read_aloud().then_some(READ_ALOUD);
    workload.system_prompt.as_deref().or(own).filter(|text| !text.is_empty())
}

fn chat(workload: &Workload, prompt: &Prompt, modalities: &[&str]) -> Value {
    let system = system_prompt(workload);
    let mut messages =
        Vec::from_iter(system.map(|text| json!({ "role": "system", "content": text })));
    messages.push(json!({ "role": "user", "content": content(workload, prompt) }));
    text(workload, prompt, json!({ "messages": messages, "modalities": modalities }))
}

/// As upstream orders them: random media after its text, and real media before its question.
fn content(workload: &Workload, prompt: &Prompt) -> Value {
    if prompt.media.is_empty() {
        return prompt.text.as_str().into();
    }
    let part = |(number, attachment): (usize, &Attachment)| {
        let kind = format!("{}_url", attachment.modality.name());
        json!({ "type": kind, &kind: { "url": mark(number) } })
    };
    let mut parts: Vec<Value> = prompt.media.iter().enumerate().map(part).collect();
    if !prompt.text.is_empty() {
        let position = if workload.dataset.is_random() { 0 } else { parts.len() };
        parts.insert(position, json!({ "type": "text", "text": prompt.text }));
    }
    parts.into()
}

fn text(workload: &Workload, prompt: &Prompt, mut body: Value) -> Value {
    body["stream"] = true.into();
    body["stream_options"] = json!({ "include_usage": true, "continuous_usage_stats": true });
    body["temperature"] = 0.0.into();
    if let Some(tokens) = prompt.output_tokens {
        // vLLM-Omni does not pass `max_completion_tokens` on to the thinker.
        body["max_tokens"] = tokens.into();
    }
    if workload.dataset.is_random() {
        body["ignore_eos"] = true.into();
    }
    body
}
