//! How much a quantity varies by itself, learnt from the baseline's runs.
//!
//! Everything is a standard deviation of logarithms, so 0.05 is about 5%.

use std::collections::BTreeSet;

use crate::record::MetricNoise;
use crate::stats::{Scatter, high_fence};

/// From this many runs on, a baseline speaks for its own noise.
pub const AMPLE_RUNS: usize = 10;
/// With no runs to go by, the assumed noise weighs as much as this many. It fades as runs come in.
const ASSUMPTION_WEIGHT: f64 = 2.0;
/// Beside today's starts, the baseline's weigh as much as this many at most. Today's machine may be
/// noisier, and a suspect is often just a metric whose stored runs agreed by luck.
const MAX_WEIGHT: f64 = 6.0;
/// No timing repeats better than this, however well some runs agree.
const MIN_NOISE: f64 = 0.005;

/// What is believed about a kind of quantity before any run is seen.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Nature {
    /// From one server start to the next.
    start: f64,
    /// From one job to the next, which a baseline recorded in one job cannot show.
    unseen_job: f64,
    /// The share of the variance between jobs that is common to all the starts of one job, and
    /// that repeats therefore do not average out.
    job_share: f64,
}

/// Medians and throughputs of GPU nightlies mostly vary by 2 to 5%, and two cells of one night
/// correlate by 0.2 to 0.4.
pub const SPEED: Nature = Nature { start: 0.05, unseen_job: 0.02, job_share: 0.25 };
/// How much a model says does not depend on the machine.
pub const AMOUNT: Nature = Nature { start: 0.02, unseen_job: 0.0, job_share: 0.0 };

/// Noise beyond this is a busy host's, which changes between starts rather than between jobs.
const MAX_JOB_NOISE: f64 = 0.05;

#[derive(Debug, Clone, Copy)]
pub struct Noise {
    /// Between server starts within one job.
    start: Scatter,
    /// Between jobs.
    pub job: f64,
}

/// A baseline's runs of one quantity.
#[derive(Debug, Clone)]
pub struct History {
    pub level: f64,
    /// The fastest run and the slowest, outliers included.
    pub best: f64,
    pub worst: f64,
    /// The runs and jobs that `level` rests on.
    pub runs: usize,
    pub jobs: usize,
    pub noise: Noise,
}

impl History {
    /// Takes each run's job and level. Slow outliers are left out: one run that was twice as slow
    /// would otherwise hide every later slowdown.
    pub fn new(runs: &[(&str, f64)], nature: Nature) -> Option<Self> {
        let all: Vec<f64> = runs.iter().map(|(_, level)| *level).collect();
        let worst = all.iter().copied().reduce(f64::max)?;
        let fence = high_fence(&all, None);
        let (jobs, levels): (BTreeSet<&str>, Vec<f64>) =
            runs.iter().copied().filter(|(_, level)| *level <= fence).unzip();
        Some(Self {
            level: mean(&levels),
            best: all.iter().copied().fold(worst, f64::min),
            worst,
            runs: levels.len(),
            jobs: jobs.len(),
            noise: Noise::learnt(&levels, jobs.len() as f64, nature),
        })
    }

    pub fn is_thin(&self) -> bool {
        is_thin(self.runs, self.jobs)
    }
}

/// Whether the noise is more assumed than measured.
pub fn is_thin(runs: usize, jobs: usize) -> bool {
    runs < AMPLE_RUNS / 2 || jobs == 1
}

impl Noise {
    pub fn assumed(nature: Nature) -> Self {
        Self { start: Scatter::assumed(nature.start, ASSUMPTION_WEIGHT), job: nature.unseen_job }
    }

    pub fn calibrated(measured: &MetricNoise) -> Self {
        Self {
            start: Scatter::assumed(measured.start.max(MIN_NOISE), measured.rounds.into()),
            job: 0.0,
        }
    }

    fn learnt(levels: &[f64], jobs: f64, nature: Nature) -> Self {
        let lacking = AMPLE_RUNS.saturating_sub(levels.len()) as f64 / (AMPLE_RUNS - 1) as f64;
        let all = Scatter::of(levels) + Scatter::assumed(nature.start, ASSUMPTION_WEIGHT * lacking);
        // The runs show the noise between jobs only as far as they come from different ones.
        let job_share_seen = nature.job_share * (1.0 - 1.0 / jobs);
        let start = all.deviation().max(MIN_NOISE) * (1.0 - job_share_seen).sqrt();
        let job = start * (nature.job_share / (1.0 - nature.job_share)).sqrt();
        Self {
            start: Scatter::assumed(start, all.freedom),
            job: job.min(MAX_JOB_NOISE).hypot(nature.unseen_job / jobs),
        }
    }

    pub fn start(self) -> f64 {
        self.start.deviation()
    }

    /// The noise between starts, once `fresh` levels of one job have been seen too.
    pub fn start_given(self, fresh: &[f64]) -> Scatter {
        if fresh.len() < 2 {
            return self.start;
        }
        Scatter::assumed(self.start(), self.start.freedom.min(MAX_WEIGHT)) + Scatter::of(fresh)
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
