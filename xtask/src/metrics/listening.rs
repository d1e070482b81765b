//! What a listener hears: when the sound starts, how it stutters, and whether it is still speech.

use super::Aspect::{Character, Onset, Stutter};
use super::Direction::{Lower, Neither};
use super::Playback;
use super::definition::Formula::EachRequest;
use super::definition::Needs::Audio;
use super::definition::{Definition, define};
use crate::record::{RequestRecord, Response, Sound};

/// What is compared to tell whether audio is still speech.
pub const SOUND: [&str; 6] = [
    "mean_audio_level_db",
    "mean_audio_clipped_share",
    "mean_audio_silent_share",
    "mean_audio_longest_pause_ms",
    "mean_audio_variation",
    "mean_audio_noisiness",
];

// An amount has moved when it and its floor together change by a tenth, so the floors of the last
// six say what a clear change is: about 7 dB, 0.5% of samples, 0.12, 300 ms, 0.18 and 0.06.
#[rustfmt::skip]
pub(super) const TABLE: &[Definition] = &[
    define("audio_audible_ms", "ms", Lower, Audio, EachRequest(|r| Playback::of(&r.response)?.audible_ms)).about(Onset),
    define("audio_stutter_ms", "ms", Lower, Audio, EachRequest(|r| Playback::of(&r.response)?.stutter_ms())).floor(100.0).about(Stutter),
    define("audio_leading_silence_ms", "ms", Lower, Audio, EachRequest(|r| leading_silence_ms(&r.response))).floor(10.0),

    define("audio_level_db", "dB", Neither, Audio, EachRequest(|r| of_sound(r, |it| it.level_db))).floor(1.0).about(Character),
    define("audio_clipped_share", "", Neither, Audio, EachRequest(|r| of_sound(r, |it| it.clipped_share))).floor(0.05).about(Character),
    define("audio_silent_share", "", Neither, Audio, EachRequest(|r| of_sound(r, |it| it.silent_share))).floor(1.0).about(Character),
    define("audio_longest_pause_ms", "ms", Neither, Audio, EachRequest(|r| of_sound(r, |it| it.longest_pause_ms))).floor(2500.0).about(Character),
    define("audio_variation", "", Neither, Audio, EachRequest(|r| of_sound(r, |it| it.variation))).floor(1.0).about(Character),
    define("audio_noisiness", "", Neither, Audio, EachRequest(|r| of_sound(r, |it| it.noisiness))).floor(0.5).about(Character),
];

fn leading_silence_ms(response: &Response) -> Option<f64> {
    let samples = response.sound.as_ref()?.leading_samples?;
    Some(samples as f64 * 1000.0 / f64::from(response.audio_format?.sample_rate))
}

fn of_sound(request: &RequestRecord, figure: fn(&Sound) -> f32) -> Option<f64> {
    Some(figure(request.response.sound.as_ref()?).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{AudioChunk, AudioFormat, RateSource};

    #[test]
    fn sound_cannot_play_before_its_chunk_and_only_a_later_stall_is_stutter() {
        // Arrival and length in milliseconds. Playback stalls from 180 to 400, and from 900 to 950.
        let chunk = |(at_ms, samples)| AudioChunk { at_ms, samples, ..Default::default() };
        let chunks = [(100.0, 80), (400.0, 300), (410.0, 200), (950.0, 100)].map(chunk);
        let format = AudioFormat { sample_rate: 1000, channels: 1, rate_from: RateSource::Case };
        for (leading_samples, audible_ms, stutter_ms) in [
            (Some(0), 100.0, 270.0),
            (Some(79), 179.0, 270.0),
            (Some(80), 400.0, 50.0),
            (Some(460), 780.0, 50.0),
            (None, 1050.0, 0.0),
        ] {
            let response = Response {
                audio_chunks: chunks.to_vec(),
                audio_format: Some(format),
                sound: Some(Box::new(Sound { leading_samples, ..Sound::default() })),
                ..Default::default()
            };
            let playback = Playback::of(&response).unwrap();
            assert_eq!(playback.audible_ms, Some(audible_ms));
            assert_eq!(playback.stutter_ms(), Some(stutter_ms));
        }
    }
}
