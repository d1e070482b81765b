//! A simulated runner that drifts, with servers whose starts and requests vary.
//!
//! Everything is a logarithm of a time, so that the parts add up.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

pub const CELLS: usize = 12;
pub const METRICS: [&str; 3] = ["median_audio_ttfp_ms", "median_audio_rtf", "median_e2el_ms"];
const CORRELATION: f64 = 0.7;
/// The machine's speed forgets itself over about this many requests.
const DRIFT_MEMORY: f64 = 50.0;
/// How slow a slow start is.
const SLOW_START: std::ops::Range<f64> = 0.05..0.20;

/// One value for each metric.
pub type Levels = [f64; METRICS.len()];

/// Standard deviations, and the share of starts that are slow in every cell.
#[derive(Debug, Clone, Copy)]
pub struct Noise {
    pub drift: f64,
    pub start: f64,
    pub request: f64,
    pub slow_starts: f64,
}

/// What the candidate does to one cell: a fraction, and how many of its metrics it hits.
#[derive(Debug, Clone, Copy, Default)]
pub struct Slowdown {
    pub size: f64,
    pub metrics: usize,
}

/// A live server: how it differs from the usual in each cell.
pub struct Server([Levels; CELLS]);

pub struct World {
    random: ChaCha8Rng,
    noise: Noise,
    victim: usize,
    machine: f64,
    /// In requests.
    pub elapsed: usize,
}

impl World {
    pub fn new(seed: u64, noise: Noise) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let victim = random.random_range(0..CELLS);
        let machine = noise.drift * random.sample::<f64, _>(StandardNormal);
        Self { random, noise, victim, machine, elapsed: 0 }
    }

    /// Each cell has its own luck, which gives false alarms more chances than a shared one would.
    pub fn start(&mut self, slowdown: Slowdown) -> Server {
        let is_slow = self.random.random_bool(self.noise.slow_starts);
        let slow = if is_slow { self.random.random_range(SLOW_START).ln_1p() } else { 0.0 };
        let mut cells = [(); CELLS].map(|()| self.levels(self.noise.start).map(|luck| luck + slow));
        let hit = &mut cells[self.victim][..slowdown.metrics];
        hit.iter_mut().for_each(|level| *level += slowdown.size.ln_1p());
        Server(cells)
    }

    pub fn request(&mut self, server: &Server, cell: usize) -> Levels {
        self.wait(1);
        let own = self.levels(self.noise.request);
        std::array::from_fn(|metric| self.machine + server.0[cell][metric] + own[metric])
    }

    pub fn wait(&mut self, requests: usize) {
        let kept = (-(requests as f64) / DRIFT_MEMORY).exp();
        self.machine = kept * self.machine + self.noise.drift * self.draw(1.0 - kept * kept);
        self.elapsed += requests;
    }

    fn levels(&mut self, deviation: f64) -> Levels {
        let shared = self.draw(CORRELATION);
        METRICS.map(|_| deviation * (shared + self.draw(1.0 - CORRELATION)))
    }

    fn draw(&mut self, variance: f64) -> f64 {
        variance.sqrt() * self.random.sample::<f64, _>(StandardNormal)
    }
}
