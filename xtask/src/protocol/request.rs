//! Request bodies.

use serde_json::{Value, json};

use crate::config::{Backend, Dataset, Workload};
use crate::workload::{Piece, Prompt};

const READ_ALOUD: &str = "Read the user's text aloud, word for word, and say nothing else.";

#[derive(Debug, Clone)]
pub struct Body {
    pub content_type: String,
    /// Sent one after another. Media is a piece of its own, shared by the requests that carry it.
    pub pieces: Vec<Piece>,
}

impl Body {
    pub fn new(content_type: &str, content: impl Into<Piece>) -> Self {
        Self { content_type: content_type.to_owned(), pieces: vec![content.into()] }
    }
}

pub fn body(model: &str, workload: &Workload, prompt: &Prompt) -> Body {
    if let Some(visual) = &workload.visual {
        return super::visual::body(model, workload, visual, prompt);
    }
    let mut body = match workload.backend {
        // Naming both `stream` and `stream_format` is the one form that every release streams raw.
        Backend::Speech => json!({
            "input": prompt.text, "stream": true, "stream_format": "audio", "response_format": "pcm",
        }),
        Backend::OmniChat => chat(workload, prompt, &["text", "audio"]),
        // Left out, `modalities` means everything, and an omni model would speak.
        Backend::Chat => chat(workload, prompt, &["text"]),
        _ => text(workload, prompt, json!({ "prompt": prompt.text })),
    };
    body["model"] = model.into();
    if workload.outputs().stages {
        body["return_stage_metrics"] = true.into();
    }
    for (key, value) in &workload.extra_body {
        body[key] = value.clone();
    }
    Body::new("application/json", body.to_string())
}

fn chat(workload: &Workload, prompt: &Prompt, modalities: &[&str]) -> Value {
    let mut messages = Vec::new();
    if matches!(workload.dataset, Dataset::Sentences(_)) {
        messages.push(json!({ "role": "system", "content": READ_ALOUD }));
    }
    messages.push(json!({ "role": "user", "content": prompt.text }));
    text(workload, prompt, json!({ "messages": messages, "modalities": modalities }))
}

fn text(workload: &Workload, prompt: &Prompt, mut body: Value) -> Value {
    body["stream"] = true.into();
    body["stream_options"] = json!({ "include_usage": true, "continuous_usage_stats": true });
    body["temperature"] = 0.0.into();
    if let Some(tokens) = prompt.output_tokens {
        // vLLM-Omni does not pass `max_completion_tokens` on to the thinker.
        body["max_tokens"] = tokens.into();
    }
    if matches!(workload.dataset, Dataset::Random(_)) {
        body["ignore_eos"] = true.into();
    }
    body
}
