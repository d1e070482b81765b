//! The schedule of an open loop, as `vllm bench serve` draws it.

use std::time::Duration;

use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, Gamma};

use crate::config::Load;

/// Gamma-distributed gaps, rescaled so that request N leaves at exactly N / rate.
pub fn schedule(load: Load, count: u32, rng: &mut ChaCha8Rng) -> Option<Vec<Duration>> {
    let Load::Open { rate, burstiness, .. } = load else { return None };
    let gamma = Gamma::new(burstiness, 1.0).ok().filter(|_| burstiness.is_finite());
    let mut elapsed = 0.0;
    let next = |_| {
        elapsed += gamma.map_or(1.0, |gamma| gamma.sample(rng).max(1e-300));
        elapsed
    };
    let times: Vec<f64> = (0..count).map(next).collect();
    let span_s = f64::from(count) / rate;
    Some(times.iter().map(|time| Duration::from_secs_f64(time / elapsed * span_s)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::Sample;
    use crate::workload::seeded;

    fn gaps(burstiness: f64) -> Sample {
        let load = Load::Open { rate: 4.0, burstiness, concurrency: None };
        let times = schedule(load, 4000, &mut seeded(1, "")).unwrap();
        assert_eq!(times.last(), Some(&Duration::from_secs(1000)));
        Sample::new(times.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64())).unwrap()
    }

    #[test]
    fn the_spread_of_gaps_is_one_over_the_root_of_burstiness() {
        for (burstiness, spread) in [(0.25, 2.0), (1.0, 1.0), (f64::INFINITY, 0.0)] {
            let gaps = gaps(burstiness);
            assert!((gaps.population_std() / gaps.mean() - spread).abs() < 0.1, "{burstiness}");
        }
    }
}
