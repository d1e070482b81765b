//! `POST /v1/completions`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::reply::{self, Answer, EVENT_STREAM, Output, Refusal};
use super::text::{self, Envelope};
use super::{flag, submit};
use crate::sim::engine::{Call, Engine, Event};
use crate::sim::tokenizer;

const DEFAULT_MAX_TOKENS: usize = 16;

pub async fn answer(engine: &Arc<Engine>, call: &Call) -> Answer {
    let prompt_tokens = match &call.body["prompt"] {
        Value::String(prompt) => tokenizer::count(prompt),
        Value::Array(ids) if ids.iter().all(Value::is_u64) => ids.len(),
        _ => return Err(Refusal::bad("`prompt` must be a string or a list of token ids")),
    };
    let work = text::work(engine, &call.body, prompt_tokens, DEFAULT_MAX_TOKENS)?;
    let streams = flag(&call.body, "stream")?;
    let job = submit(engine, call, &work)?;
    let id = format!("cmpl-sim-{}", job.number);
    let mut envelope = Envelope::new(engine, call, &work, id, "text_completion");
    let reason = work.finish_reason();
    if !streams {
        let output = Output::of(job).await?;
        envelope.tokens = work.text_tokens;
        return Ok(reply::json(200, &envelope.whole(choice(&output.text, Some(reason)))));
    }
    Ok(reply::stream(engine, EVENT_STREAM, job, move |event| match event {
        Event::Token { text, last } => {
            envelope.tokens += 1;
            Some(text::events([envelope.chunk(choice(text, last.then_some(reason)))]))
        }
        Event::Done => Some(text::last_events(envelope.totals())),
        Event::Failed(_) => Some(text::failure()),
        Event::Cut => None,
        _ => Some(Vec::new()),
    }))
}

fn choice(text: &str, finish_reason: Option<&str>) -> Value {
    json!({"index": 0, "text": text, "logprobs": null, "finish_reason": finish_reason})
}
