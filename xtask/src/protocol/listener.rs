//! Listening to samples as they arrive, in constant memory: when the sound starts, and what it is like.

use super::samples::Sample;
use crate::record::Sound;

/// A window is audible when its RMS is above a hundredth of full scale.
const AUDIBLE: f64 = 327.68;
const CLIPPED: u16 = 32_700;
const WINDOWS_A_SECOND: u32 = 100;
/// The search for the first sound moves on by a tenth of a window.
const STEPS: usize = 10;
/// What the sound is like is told from one window in so many. All of them would cost a quarter of
/// the client's time, and say no more.
const STRIDE: u64 = 3;
/// Bounds a window, whatever rate a server declares, and so keeps its sums from overflowing.
const MAX_RATE: u32 = 768_000;

#[derive(Default)]
pub struct Listener {
    width: usize,
    /// The window that is being filled.
    window: Vec<Sample>,
    /// The one before it, until there has been a sound.
    quiet: Vec<Sample>,
    leading_samples: Option<u64>,
    windows: u64,
    /// Of those that were looked at.
    all: Sums,
    /// Their energy without each one's offset.
    energy: f64,
    audible: Loudness,
    last_audible_window: Option<u64>,
    /// In windows.
    longest_pause: u64,
}

#[derive(Default, Clone, Copy)]
struct Sums {
    samples: f64,
    values: f64,
    squares: f64,
    /// The squares of the differences between neighbours.
    steps: f64,
    clipped: f64,
}

/// The RMS of audible windows, each weighted by its samples.
#[derive(Default)]
struct Loudness {
    samples: f64,
    sum: f64,
    squares: f64,
}

impl Listener {
    pub fn new(sample_rate: u32) -> Self {
        let width = ((sample_rate.min(MAX_RATE) / WINDOWS_A_SECOND) as usize).max(STEPS);
        Self { width, ..Self::default() }
    }

    pub fn hear(&mut self, samples: &[Sample]) {
        let room = (self.width - self.window.len()) % self.width;
        let (start, samples) = samples.split_at(room.min(samples.len()));
        self.window.extend_from_slice(start);
        if self.window.len() == self.width {
            self.close_window();
        }
        // Whole windows are read where they lie, and most are only counted.
        let mut windows = samples.chunks_exact(self.width);
        windows.by_ref().for_each(|window| self.examine(window));
        self.window.extend_from_slice(windows.remainder());
    }

    pub fn finish(mut self) -> Sound {
        if !self.window.is_empty() {
            self.close_window();
        }
        let Self { all, energy, audible, leading_samples, .. } = self;
        let ratio = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        let unevenness = ratio(audible.squares * audible.samples, audible.sum.powi(2));
        Sound {
            leading_samples,
            level_db: (10.0 * ratio(energy, all.samples).max(1.0).log10()) as f32,
            clipped_share: ratio(all.clipped, all.samples) as f32,
            silent_share: ratio(all.samples - audible.samples, all.samples) as f32,
            longest_pause_ms: (self.longest_pause * 1000 / u64::from(WINDOWS_A_SECOND)) as f32,
            variation: (unevenness - 1.0).max(0.0).sqrt() as f32,
            noisiness: ratio(all.steps, 2.0 * energy) as f32,
        }
    }

    fn close_window(&mut self) {
        let mut window = std::mem::take(&mut self.window);
        self.examine(&window);
        window.clear();
        self.window = window;
    }

    fn examine(&mut self, window: &[Sample]) {
        if self.leading_samples.is_none() {
            self.leading_samples = self.find_first_sound(window);
        }
        if self.windows.is_multiple_of(STRIDE) {
            self.add(Sums::of(window));
        }
        self.windows += 1;
    }

    fn add(&mut self, sums: Sums) {
        let (samples, rms) = (sums.samples, sums.rms());
        if rms > AUDIBLE {
            let pause = self
                .last_audible_window
                .replace(self.windows)
                .map(|last| self.windows - last - STRIDE);
            self.longest_pause = self.longest_pause.max(pause.unwrap_or(0));
            self.audible.samples += samples;
            self.audible.sum += samples * rms;
            self.audible.squares += samples * rms * rms;
        }
        self.energy += samples * rms * rms;
        self.all.samples += samples;
        self.all.steps += sums.steps;
        self.all.clipped += sums.clipped;
    }

    /// Slides a window from the last one over the new one.
    fn find_first_sound(&mut self, window: &[Sample]) -> Option<u64> {
        let (width, new) = (self.width, window.len());
        self.quiet.resize(width, window[0]);
        let both = [&self.quiet[..], window].concat();
        let before = Sums::of(&std::mem::replace(&mut self.quiet, window.to_vec()));
        // No window holds more energy than the two together, which spares the search in silence.
        let together = Sums::of(&both);
        if together.rms().powi(2) * together.samples <= AUDIBLE.powi(2) * width as f64 {
            return None;
        }
        let mut starts = (1..=STEPS).map(|step| (step * width / STEPS).min(new));
        let start = starts.find(|&start| Sums::of(&both[start..][..width]).rms() > AUDIBLE)?;
        let first = start + onset(&both[start..][..width], before.values / before.samples);
        Some((self.windows * width as u64 + first as u64).saturating_sub(width as u64))
    }
}

/// Where the sound begins in the first audible window. The window's own position would be up to
/// 5 ms early, and so could put the sound in a silent chunk that came long before it.
fn onset(window: &[Sample], rest_level: f64) -> usize {
    let size = |sample: &Sample| (f64::from(i16::from_le_bytes(*sample)) - rest_level).abs();
    let peak = window.iter().map(size).fold(0.0, f64::max);
    window.iter().position(|sample| size(sample) >= peak / 2.0).unwrap_or(0)
}

impl Sums {
    /// Each sum has a plain loop of its own, which the compiler turns into vector instructions.
    fn of(samples: &[Sample]) -> Self {
        let levels = || samples.iter().map(|sample| i16::from_le_bytes(*sample));
        let step =
            |(a, b): (&Sample, &Sample)| i16::from_le_bytes(*a).abs_diff(i16::from_le_bytes(*b));
        let is_clipped = |level: i16| level.unsigned_abs() >= CLIPPED;
        Self {
            samples: samples.len() as f64,
            values: levels().map(i32::from).sum::<i32>().into(),
            squares: sum_of_squares(levels().map(i16::unsigned_abs)),
            steps: sum_of_squares(samples.iter().zip(&samples[1..]).map(step)),
            clipped: levels().map(is_clipped).map(u16::from).sum::<u16>().into(),
        }
    }

    /// About its own mean, since an offset makes no sound.
    fn rms(self) -> f64 {
        (self.squares / self.samples - (self.values / self.samples).powi(2)).max(0.0).sqrt()
    }
}

/// In two halves of 32 bits, of which a vector holds twice as many as of 64.
fn sum_of_squares(sizes: impl Iterator<Item = u16>) -> f64 {
    let squares = sizes.map(|size| u32::from(size) * u32::from(size));
    let (high, low) = squares
        .fold((0, 0), |(high, low), square| (high + (square >> 16), low + (square & 0xffff)));
    65_536.0 * f64::from(high) + f64::from(low)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// One second of `wave`, which takes the time and gives −1 to 1, in reads of 777 samples.
    fn listen(rate: u32, mut wave: impl FnMut(f64) -> f64) -> Sound {
        let sample = |n| ((32_768.0 * wave(f64::from(n) / f64::from(rate))) as i16).to_le_bytes();
        let (samples, mut listener) = (Vec::from_iter((0..rate).map(sample)), Listener::new(rate));
        samples.chunks(777).for_each(|read| listener.hear(read));
        listener.finish()
    }

    fn tone(seconds: f64) -> f64 {
        (TAU * 200.0 * seconds).sin()
    }

    #[test]
    fn the_first_sound_is_found_within_2_ms_loud_or_soft_over_hiss_and_an_offset() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for rate in [16_000, 22_050, 24_000, 48_000] {
            for (loudness, hiss, offset) in [(0.9, 0.0, 0.0), (0.02, 0.0, 0.0), (0.2, 0.008, 0.1)] {
                for planted in [0.0, 0.003, 0.08, 0.1254, 0.4607, 0.98] {
                    let sound = listen(rate, |at| {
                        let voice = if at < planted { 0.0 } else { loudness * tone(at - planted) };
                        voice + offset + hiss * random.random_range(-1.0..1.0)
                    });
                    let late = sound.leading_samples.unwrap() as f64 / f64::from(rate) - planted;
                    assert!((0.0..0.002).contains(&late), "{rate} {loudness} {planted}: {late}");
                }
            }
        }
    }

    #[test]
    fn the_loudest_sound_at_the_highest_rate_is_summed_exactly() {
        let swings = [i16::MIN, i16::MAX].map(i16::to_le_bytes);
        let sums = Sums::of(&swings.repeat(Listener::new(u32::MAX).width));
        assert_eq!((sums.samples, sums.values, sums.clipped), (15_360.0, -7_680.0, 15_360.0));
        assert_eq!(sums.squares, 7_680.0 * (32_768f64.powi(2) + 32_767f64.powi(2)));
        assert_eq!(sums.steps, 15_359.0 * 65_535f64.powi(2));
    }

    #[test]
    fn a_whisper_and_an_offset_are_never_audible() {
        for sound in [listen(24_000, |at| 0.01 * tone(at)), listen(24_000, |_| 0.5)] {
            assert_eq!((sound.leading_samples, sound.silent_share), (None, 1.0));
        }
    }

    #[test]
    fn known_signals_have_their_known_figures() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let steady = listen(24_000, |at| 0.1 * tone(at));
        let noise = listen(24_000, |_| random.random_range(-0.5..0.5));
        let paused = listen(24_000, |at| [0.1, 0.3, 0.0, 0.0][(at * 4.0) as usize] * tone(at));
        let broken = listen(24_000, |at| [0.0, 0.3, 0.0, 0.3][(at * 4.0) as usize] * tone(at));
        let overdriven = listen(24_000, |at| 2.0 * tone(at));
        for (found, expected) in [
            (steady.level_db / 67.3, 1.0),
            (steady.variation + steady.noisiness + steady.silent_share + steady.clipped_share, 0.0),
            (noise.noisiness, 1.0),
            (noise.variation, 0.03),
            (paused.silent_share, 0.5),
            (paused.variation, 0.5),
            (broken.longest_pause_ms / 1000.0, 0.25),
            (overdriven.clipped_share, 0.675),
        ] {
            assert!((found - expected).abs() < 0.03, "{found} is not {expected}");
        }
    }
}
