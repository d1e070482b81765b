//! What is kept of how a request's audio sounded, once its samples are gone.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Sound {
    /// The samples of one channel before the first audible one; absent if none is.
    pub leading_samples: Option<u64>,
    /// In decibels above one step of a 16-bit sample, so that full scale is 90.
    pub level_db: f32,
    pub clipped_share: f32,
    pub silent_share: f32,
    /// Between two sounds.
    pub longest_pause_ms: f32,
    /// How much its loudness varies while it sounds: near 0 for steady noise or a tone.
    pub variation: f32,
    /// How little a sample follows from the one before: 1 for white noise, near 0 for a voice.
    pub noisiness: f32,
}
