//! What the model says to one turn of `/v1/realtime`, in any of its protocols.

use std::sync::Arc;

use serde_json::json;

use crate::sim::engine::{Engine, Job};
use crate::sim::faults::FAILURE;
use crate::sim::routes::{CONTEXT_TOKENS, chat, text};
use crate::sim::timing::Work;

/// One for each 80 ms.
const TOKENS_A_SECOND: f64 = 12.5;
/// Takes seconds to make, which leaves time to interrupt it.
const LONG_TOKENS: usize = 200;

#[derive(Default)]
pub struct Question {
    pub tokens: usize,
    /// Of earlier turns, which cost time to read but do not lengthen the answer.
    pub history_tokens: usize,
    pub wants_long: bool,
    pub limit: Option<usize>,
    pub text_only: bool,
}

impl Question {
    pub fn ask(&self, engine: &Arc<Engine>) -> Result<(Job, Work), String> {
        let sampling = json!({"min_tokens": if self.wants_long { LONG_TOKENS } else { 0 }});
        let work = text::work(engine, &sampling, self.tokens, CONTEXT_TOKENS / 2);
        let mut work = Work { streams: true, ..work.map_err(|refusal| refusal.message)? };
        work.prompt_tokens += self.history_tokens;
        if let Some(limit) = self.limit.filter(|limit| *limit < work.text_tokens) {
            (work.text_tokens, work.truncated) = (limit, true);
        }
        if !self.text_only {
            chat::speak(engine, &mut work);
        }
        Ok((engine.start(&work).ok_or(FAILURE)?, work))
    }
}

pub fn audio_tokens(samples: usize, sample_rate: usize) -> usize {
    (samples as f64 / sample_rate as f64 * TOKENS_A_SECOND).ceil() as usize
}
