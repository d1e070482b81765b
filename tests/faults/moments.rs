//! The seeded moments at which tests kill. `PERF_GATE_KILLS` says how many each test tries.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Moment {
    pub seed: u64,
    /// How much of the victim's life has passed.
    pub share: f64,
    /// For whatever else the kill leaves to chance.
    pub random: ChaCha8Rng,
}

/// Each has its own stretch, so that even a few cover the start and the end.
pub fn moments(usual_count: u64) -> impl Iterator<Item = Moment> {
    let count = std::env::var("PERF_GATE_KILLS").map_or(usual_count, |it| it.parse().unwrap());
    (0..count).map(move |seed| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        Moment { seed, share: (seed as f64 + random.random::<f64>()) / count as f64, random }
    })
}
