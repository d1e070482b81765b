//! Datasets turned into prompts and arrival times, before the clock starts.
//!
//! Everything follows from the seed, the cell, the phase and the prompt set. What a seed yields is part
//! of what baselines mean, so a test pins it.

mod arrivals;
mod local;
mod media;
mod noise;
mod piece;
mod random;
mod rows;
mod scenes;
mod sentences;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

#[cfg(any(test, fuzzing))]
pub use local::Index;
pub use local::{files_of, open};
pub use media::Attachment;
pub use piece::Piece;

use self::media::Encoder;
use crate::config::{Cell, Dataset, RandomText, Row};
use crate::record::Phase;

#[derive(Debug, Clone, Default)]
pub struct Prompt {
    pub text: String,
    /// The text's length by the server's tokenizer, if that was asked.
    pub tokens: Option<u32>,
    pub output_tokens: Option<u32>,
    pub subtask: Option<String>,
    /// The right choice, if it is a question.
    pub answer: Option<char>,
    pub media: Vec<Attachment>,
    /// A recording of the voice to imitate.
    pub reference: Option<Attachment>,
    /// Merged into the top level of its request, overriding.
    pub fields: Map<String, Value>,
}

/// One phase of a cell.
#[derive(Debug, Clone)]
pub struct RequestPlan {
    pub phase: Phase,
    pub prompts: Vec<Prompt>,
    /// When each request is due; `None` in a closed loop.
    pub arrivals: Option<Vec<Duration>>,
    pub concurrency: Option<u32>,
}

/// What making prompts needs from the world outside.
pub struct PromptContext<'a> {
    /// `None` when the server cannot tell.
    pub count_tokens: &'a dyn Fn(&str) -> Option<u32>,
    /// Changes the noise in random media, for a server that may remember an earlier run's.
    pub salt: u64,
    /// Fails when the run must stop.
    pub check_stop: &'a dyn Fn() -> Result<()>,
}

/// `prompt_set` counts how often this server has already seen the cell. A fresh server gets the same
/// prompts every time, which keeps them out of the noise; a used one gets new prompts, which
/// keeps them out of its prefix cache.
pub fn plan(
    cell: &Cell,
    phase: Phase,
    prompt_set: u32,
    around: &PromptContext,
) -> Result<RequestPlan> {
    let workload = &cell.workload;
    let stream = |purpose: &str| seeded(workload.seed, &format!("{} {purpose}", cell.id));
    let (name, count) = match phase {
        Phase::Warmup => ("warm-up", cell.warmup),
        _ => ("measured", workload.requests),
    };
    let drawn = |purpose: &str| stream(&format!("{name} {prompt_set}{purpose}"));
    let (mut rng, mut spare_rng, mut item_rng) = (drawn(""), drawn(" spare"), drawn(" items"));
    let mut noise_rng = drawn(&format!(" noise {}", around.salt));
    let (mut encoder, mut prefix) = (Encoder::new(workload.backend), None);
    let output_tokens = workload.output_tokens;
    let mut random = |shape: RandomText, rng: &mut ChaCha8Rng| {
        let count = around.count_tokens;
        let prefix =
            prefix.get_or_insert_with(|| random::prefix(shape, &mut stream("prefix"), count));
        random::prompt(shape, output_tokens, prefix, [rng, &mut spare_rng], count)
    };
    let plain = |text| Prompt { text, output_tokens, ..Prompt::default() };
    let rows =
        workload.dataset.contents().map(|it| rows::choose(cell, &it.rows, phase, prompt_set));
    let prompt = |index: u32| {
        (around.check_stop)()?;
        match &workload.dataset {
            Dataset::Scenes => Ok(plain(scenes::text(&mut rng))),
            Dataset::Sentences(length) => Ok(plain(sentences::text(*length, &mut rng))),
            Dataset::Random(shape) => Ok(random(*shape, &mut rng)),
            Dataset::RandomMedia(shape, media) => {
                let items = noise::items(media, &mut item_rng).into_iter();
                let media = items.map(|item| noise::attachment(item, &mut noise_rng, &mut encoder));
                Ok(Prompt { media: media.collect::<Result<_>>()?, ..random(*shape, &mut rng) })
            }
            Dataset::Local(_) => {
                let rows = rows.as_ref().context("the cell's dataset was never opened")?;
                prompt_of(rows[index as usize], output_tokens, &mut encoder)
            }
        }
    };
    let prompts = (0..count).map(prompt).collect::<Result<_>>()?;
    let (arrivals, concurrency) = match phase {
        Phase::Warmup => (None, Some(workload.width())),
        _ => (
            arrivals::schedule(workload.load, count, &mut stream("arrivals")),
            workload.load.concurrency(),
        ),
    };
    Ok(RequestPlan { phase, prompts, arrivals, concurrency })
}

fn prompt_of(row: &Row, output_tokens: Option<u32>, encoder: &mut Encoder) -> Result<Prompt> {
    Ok(Prompt {
        text: row.text.clone(),
        tokens: None,
        output_tokens: output_tokens.map(|of_case| row.output_tokens.unwrap_or(of_case)),
        subtask: row.subtask.clone(),
        answer: row.right_choice(),
        media: row.media.iter().map(|media| encoder.media(media)).collect::<Result<_>>()?,
        reference: row.reference.as_ref().map(|media| encoder.media(media)).transpose()?,
        fields: row.fields.clone().into_iter().chain(row.numbers.clone()).collect(),
    })
}

fn seeded(seed: u64, purpose: &str) -> ChaCha8Rng {
    ChaCha8Rng::from_seed(Sha256::digest(format!("{seed} {purpose}")).into())
}

/// Uses the generator's raw output, which, unlike `rand`'s sampling, is stable across releases.
fn below(bound: usize, rng: &mut ChaCha8Rng) -> usize {
    (rand::Rng::next_u64(rng) % bound as u64) as usize
}

fn pick<'a>(choices: &[&'a str], rng: &mut ChaCha8Rng) -> &'a str {
    choices[below(choices.len(), rng)]
}
