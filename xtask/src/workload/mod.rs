//! Datasets turned into prompts and arrival times, before the clock starts.
//!
//! Everything follows from the seed, the cell, the phase and the draw. What a seed yields is part
//! of what baselines mean, so a test pins it.

mod arrivals;
mod piece;
mod random;
mod scenes;
mod sentences;

use std::time::Duration;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};

pub use piece::Piece;

use crate::config::{Cell, Dataset};
use crate::record::Phase;

#[derive(Debug, Clone, PartialEq)]
pub struct Prompt {
    pub text: String,
    pub output_tokens: Option<u32>,
}

/// One phase of a cell.
#[derive(Debug, Clone, PartialEq)]
pub struct Script {
    pub phase: Phase,
    pub prompts: Vec<Prompt>,
    /// When each request is due; `None` in a closed loop.
    pub arrivals: Option<Vec<Duration>>,
    pub concurrency: Option<u32>,
}

/// `draw` counts how often this server has already seen the cell. A fresh server gets the same
/// prompts every time, which keeps them out of the noise; a used one gets new prompts, which
/// keeps them out of its prefix cache.
pub fn script(cell: &Cell, phase: Phase, draw: u32) -> Script {
    let workload = &cell.workload;
    let stream = |purpose: &str| seeded(workload.seed, &format!("{} {purpose}", cell.id));
    let (name, count) = match phase {
        Phase::Warmup => ("warm-up", cell.warmup),
        _ => ("measured", workload.requests),
    };
    let mut rng = stream(&format!("{name} {draw}"));
    let prompt = |_| match workload.dataset {
        Dataset::Scenes => {
            Prompt { text: scenes::text(&mut rng), output_tokens: workload.output_tokens }
        }
        Dataset::Sentences(length) => Prompt {
            text: sentences::text(length, &mut rng),
            output_tokens: workload.output_tokens,
        },
        Dataset::Random(shape) => {
            random::prompt(shape, workload.output_tokens, &mut stream("prefix"), &mut rng)
        }
    };
    let prompts = (0..count).map(prompt).collect();
    let (arrivals, concurrency) = match phase {
        Phase::Warmup => (None, Some(workload.width())),
        _ => (
            arrivals::schedule(workload.load, count, &mut stream("arrivals")),
            workload.load.concurrency(),
        ),
    };
    Script { phase, prompts, arrivals, concurrency }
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
