//! Asking the server how many tokens a text has.

use std::cell::{Cell, OnceCell};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hyper::{Method, StatusCode};
use serde_json::{Value, json};

use crate::http::{Reply, Target, block_on, within};

const ANSWER_LIMIT: Duration = Duration::from_secs(5);
/// For all of one phase's prompts.
const TOTAL_LIMIT: Duration = Duration::from_secs(120);
const SAMPLE: u32 = 4;

pub struct Tokenizer<'a> {
    target: &'a Target,
    model: &'a str,
    /// `None` once the server has failed to answer, taken too long in all, or shown enough.
    time_left: Cell<Option<Duration>>,
    /// How many more texts must have a token for each word before the rest are taken to.
    sample_left: Cell<Option<u32>>,
    has_answered: Cell<bool>,
    /// Why counting ended early, on a server that has the route.
    problem: OnceCell<String>,
}

impl<'a> Tokenizer<'a> {
    pub fn new(target: &'a Target, model: &'a str) -> Self {
        Self {
            target,
            model,
            time_left: Cell::new(Some(TOTAL_LIMIT)),
            sample_left: Cell::new(None),
            has_answered: Cell::new(false),
            problem: OnceCell::new(),
        }
    }

    /// Stops asking if the first few texts have a token for each word, to within one token or 1%.
    pub fn for_a_sample(self) -> Self {
        Self { sample_left: Cell::new(Some(SAMPLE)), ..self }
    }

    /// Without special tokens or a chat template.
    pub fn count(&self, text: &str) -> Option<u32> {
        let (time_left, began) = (self.time_left.take()?, Instant::now());
        // One slow answer must not change the length of every later prompt.
        let answer = self.ask(text).or_else(|_| self.ask(text));
        let count = answer.map_err(|error| self.problem.set(format!("{error:#}"))).ok()??;
        self.has_answered.set(true);
        let agrees = count.abs_diff(text.split(' ').count()) <= (count / 100).max(1);
        let sample_left = self.sample_left.get().filter(|_| agrees).map(|left| left - 1);
        self.sample_left.set(sample_left);
        match time_left.checked_sub(began.elapsed()) {
            None => {
                drop(self.problem.set(format!("it took over {} s in all", TOTAL_LIMIT.as_secs())))
            }
            left => self.time_left.set(left.filter(|_| sample_left != Some(0))),
        }
        u32::try_from(count).ok()
    }

    pub fn problem(self) -> Option<String> {
        self.problem.into_inner()
    }

    /// `None` from a server that does not count tokens at all.
    fn ask(&self, text: &str) -> Result<Option<usize>> {
        // vLLM reads `prompt` and llama-server `content`; each passes over the other's.
        let question = json!({
            "model": self.model, "prompt": text, "content": text, "add_special_tokens": false,
        });
        let asking =
            self.target.fetch(Method::POST, "/tokenize", Some(question.to_string().into()));
        let Reply { status, body, .. } = block_on(within(ANSWER_LIMIT, asking))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let count = answer["tokens"]
            .as_array()
            .map(Vec::len)
            .filter(|&count| count > 0 && status.is_success());
        let has_broken = status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED;
        ensure!(
            count.is_some() || !has_broken && !self.has_answered.get(),
            "it answered {status}, with no tokens"
        );
        Ok(count)
    }
}
