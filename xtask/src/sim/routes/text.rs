//! What chat and completions have in common: token limits, usage and the framing of events.

use serde_json::{Value, json};

use super::reply::Refusal;
use super::{CONTEXT_TOKENS, count, flag, now, optional};
use crate::sim::engine::{Call, Engine};
use crate::sim::kind::StageKind;
use crate::sim::timing::Work;

const DONE: &str = "data: [DONE]\n\n";

/// Left to itself, the model answers at the length of the prompt, within 16 to 64 tokens.
pub fn work(
    engine: &Engine,
    sampling: &Value,
    prompt_tokens: usize,
    default_limit: usize,
) -> Result<Work, Refusal> {
    if engine.pipeline.stage(StageKind::Thinker).is_none() {
        return Err(Refusal::bad("a stage config with two stages simulates speech only"));
    }
    let limit = count(sampling, "max_tokens", CONTEXT_TOKENS)?.unwrap_or(default_limit);
    if prompt_tokens + limit > CONTEXT_TOKENS {
        return Err(Refusal::bad(format!(
            "{prompt_tokens} prompt tokens and {limit} output tokens exceed \
             the maximum context length of {CONTEXT_TOKENS}"
        )));
    }
    let least = optional(sampling, "min_tokens")?.unwrap_or(0);
    let wanted = prompt_tokens.clamp(16, 64).max(least);
    let truncated = flag(sampling, "ignore_eos")? || wanted >= limit;
    let text_tokens = if truncated { limit } else { wanted };
    Ok(Work { prompt_tokens, text_tokens, truncated, ..Work::default() })
}

/// The fields that every part of one response repeats.
pub struct Envelope {
    head: Value,
    prompt_tokens: usize,
    final_usage: bool,
    running_usage: bool,
    /// Text tokens sent so far.
    pub tokens: usize,
}

impl Envelope {
    pub fn new(engine: &Engine, call: &Call, work: &Work, id: String, object: &str) -> Self {
        let model = call.body["model"].as_str().unwrap_or(engine.model());
        let wants = |option: &str| call.body["stream_options"][option] == true;
        Self {
            head: json!({"id": id, "object": object, "created": now(), "model": model}),
            prompt_tokens: work.prompt_tokens,
            final_usage: wants("include_usage"),
            running_usage: wants("include_usage") && wants("continuous_usage_stats"),
            tokens: 0,
        }
    }

    pub fn chunk(&self, choice: Value) -> Value {
        self.wrap(json!([choice]), self.running_usage)
    }

    pub fn whole(&self, choice: Value) -> Value {
        self.wrap(json!([choice]), true)
    }

    /// The event with the totals, if they were asked for.
    pub fn totals(&self) -> Option<Value> {
        self.final_usage.then(|| self.wrap(json!([]), true))
    }

    pub fn usage(&self, completion_tokens: usize) -> Value {
        json!({
            "prompt_tokens": self.prompt_tokens,
            "completion_tokens": completion_tokens,
            "total_tokens": self.prompt_tokens + completion_tokens,
        })
    }

    fn wrap(&self, choices: Value, with_usage: bool) -> Value {
        let mut part = self.head.clone();
        part["choices"] = choices;
        if with_usage {
            part["usage"] = self.usage(self.tokens);
        }
        part
    }
}

pub fn events(chunks: impl IntoIterator<Item = Value>) -> Vec<u8> {
    chunks.into_iter().map(|chunk| format!("data: {chunk}\n\n")).collect::<String>().into_bytes()
}

pub fn last_events(chunks: impl IntoIterator<Item = Value>) -> Vec<u8> {
    [events(chunks), DONE.into()].concat()
}

/// `[DONE]` follows an error too.
pub fn failure() -> Vec<u8> {
    last_events([Refusal::engine_failure().body()])
}
