//! A simulated fleet of runners, with the noise measured in vLLM-Omni's Qwen3-TTS nightlies.
//!
//! A value's logarithm is its standard deviation times the sum of independent parts: the machine,
//! the server start, the cell's run, the metric itself and, now and then, a slow spike.

use perf_gate::decision::{Direction, Metric, Policy, Role, Rule, Values};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Exp1, StandardNormal};

pub const CELLS: usize = 12;
const TOLERANCE: f64 = 0.03;
/// Each gated metric, and its night-to-night standard deviation. The first two time first audio.
const METRICS: [(&str, f64); 8] = [
    ("mean_audio_ttfp_ms", 0.045),
    ("median_audio_ttfp_ms", 0.039),
    ("median_audio_rtf", 0.032),
    ("mean_audio_rtf", 0.037),
    ("p99_audio_ttfp_ms", 0.12),
    ("median_e2el_ms", 0.029),
    ("mean_e2el_ms", 0.036),
    ("audio_throughput", 0.032),
];
/// Some cells are quieter than others.
const CELL_NOISE: [f64; 3] = [0.7, 1.0, 1.3];
/// Shares of the variance.
const MACHINE: f64 = 0.20;
const START: f64 = 0.10;
const CELL_RUN: f64 = 0.45;
const OWN: f64 = 0.25;
/// A spike hits this share of cell runs, and adds 2 units plus an exponential with a mean of 2.
const SPIKES: f64 = 0.02;
/// What spikes add to a variance of 1: their mean square is 20 and their mean 4.
const SPIKE_VARIANCE: f64 = SPIKES * 20.0 - (SPIKES * 4.0) * (SPIKES * 4.0);

/// What the candidate does to the server, as a fraction.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Slowdown {
    None,
    OneCell(f64),
    AllCells(f64),
    /// Only the mean and median time to first audio, in one cell.
    FirstAudio(f64),
}

pub struct World {
    random: ChaCha8Rng,
    /// Multiplies every standard deviation.
    noise: f64,
    victim: usize,
    machine: f64,
    start: f64,
}

impl World {
    pub fn new(seed: u64, noise: f64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let victim = random.random_range(0..CELLS);
        Self { random, noise, victim, machine: 0.0, start: 0.0 }
    }

    pub fn change_machine(&mut self) {
        self.machine = self.draw(MACHINE);
    }

    pub fn restart(&mut self) {
        self.start = self.draw(START);
    }

    /// `drift` slows every build alike.
    pub fn measure(&mut self, cell: usize, slowdown: Slowdown, drift: f64) -> Values {
        let spiked = self.random.random_bool(SPIKES);
        let spike = if spiked { 2.0 + 2.0 * self.random.sample::<f64, _>(Exp1) } else { 0.0 };
        let shared = self.machine + self.start + self.draw(CELL_RUN) + spike;
        let scale = self.noise * CELL_NOISE[cell % 3] / (1.0 + SPIKE_VARIANCE).sqrt();
        let value = |(index, (name, deviation)): (usize, (&str, f64))| {
            let planted = match slowdown {
                Slowdown::AllCells(size) => size,
                Slowdown::OneCell(size) if cell == self.victim => size,
                Slowdown::FirstAudio(size) if cell == self.victim && index < 2 => size,
                _ => 0.0,
            };
            let noise = (scale * deviation * (shared + self.draw(OWN))).exp();
            let slowness = noise * (1.0 + planted) * (1.0 + drift);
            let higher = direction(name) == Direction::Higher;
            (name.to_owned(), if higher { 100.0 / slowness } else { 100.0 * slowness })
        };
        METRICS.into_iter().enumerate().map(value).collect()
    }

    fn draw(&mut self, variance: f64) -> f64 {
        variance.sqrt() * self.random.sample::<f64, _>(StandardNormal)
    }
}

pub fn policy() -> Policy {
    let rule = |(name, _): (&str, f64)| Rule {
        metric: Metric {
            name: name.into(),
            unit: String::new(),
            better: direction(name),
            floor: 0.0,
        },
        role: Role::Blocking { tolerance: TOLERANCE },
    };
    Policy { rules: METRICS.map(rule).into(), ..Policy::default() }
}

pub fn direction(metric: &str) -> Direction {
    if metric.ends_with("throughput") { Direction::Higher } else { Direction::Lower }
}
