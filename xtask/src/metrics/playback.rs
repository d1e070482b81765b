//! What a listener would hear, worked out from the arrival of audio chunks.

use crate::record::Response;

/// Below this a stall is rounding error.
const SHORTEST_STALL_MS: f64 = 1e-9;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Playback {
    pub first_ms: f64,
    pub last_ms: f64,
    pub duration_ms: f64,
    /// The silences heard by a player that starts on the first chunk and pauses when it runs dry.
    pub stalls_ms: Vec<f64>,
    /// When each of them ended.
    pub resumed_ms: Vec<f64>,
    /// When that player first makes a sound, or else falls silent for good. Records that were
    /// stored without their sound have none.
    pub audible_ms: Option<f64>,
}

impl Playback {
    /// `None` without audio.
    pub fn of(response: &Response) -> Option<Self> {
        let rate = f64::from(response.audio_format?.sample_rate);
        let first_ms = response.audio_chunks.first()?.at_ms;
        let mut playback = Self { first_ms, last_ms: first_ms, ..Self::default() };
        let mut runs_dry_ms = first_ms;
        let mut silence_left = response.sound.as_ref().and_then(|sound| sound.leading_samples);
        for chunk in &response.audio_chunks {
            if chunk.at_ms - runs_dry_ms > SHORTEST_STALL_MS {
                playback.stalls_ms.push(chunk.at_ms - runs_dry_ms);
                playback.resumed_ms.push(chunk.at_ms);
                runs_dry_ms = chunk.at_ms;
            }
            if let Some(samples) = silence_left {
                playback.audible_ms = Some(runs_dry_ms + samples as f64 * 1000.0 / rate);
                silence_left = samples.checked_sub(chunk.samples);
            }
            let length_ms = chunk.samples as f64 * 1000.0 / rate;
            runs_dry_ms += length_ms;
            playback.duration_ms += length_ms;
            playback.last_ms = chunk.at_ms;
        }
        playback.audible_ms = playback.audible_ms.or(response.sound.as_ref().map(|_| runs_dry_ms));
        Some(playback)
    }

    /// All stalls together, which is upstream's underrun.
    pub fn underrun_ms(&self) -> f64 {
        self.stalls_ms.iter().fold(0.0, |total, stall| total + stall)
    }

    /// The stalls that interrupt a sound. One that comes before it only delays it.
    pub fn stutter_ms(&self) -> Option<f64> {
        let (audible_ms, stalls) = (self.audible_ms?, self.resumed_ms.iter().zip(&self.stalls_ms));
        let heard = stalls.filter(|(resumed_ms, _)| **resumed_ms > audible_ms);
        Some(heard.fold(0.0, |total, (_, stall)| total + stall))
    }

    /// The earliest start that never stalls.
    pub fn start_ms(&self) -> f64 {
        self.first_ms + self.underrun_ms()
    }
}
