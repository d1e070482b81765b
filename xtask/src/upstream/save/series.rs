//! The figures that each request has, under the names of `--percentile-metrics`.

use Shown::{Always, Usually, WhenNamed};

pub struct Series {
    /// The words that ask for it.
    pub names: &'static [&'static str],
    /// What its keys end with.
    pub key: &'static str,
    pub section: &'static str,
    pub title: &'static str,
    pub label: &'static str,
    pub shown: Shown,
}

#[derive(PartialEq)]
pub enum Shown {
    /// Unless only others are named.
    Usually,
    WhenNamed,
    Always,
}

pub const QUEUE_TIME: &str = "client_queue_time_ms";
pub const WITH_QUEUE_TIME: &str = "e2el_including_client_queue_ms";
/// Upstream's names for the figures of `--print-stage`, all of which that flag shows.
pub const OF_STAGES: [&str; 3] = ["ttfc", "tpoc", "icl"];

#[rustfmt::skip]
pub const ALL: &[Series] = &[
    series(&["e2el"], "e2el_ms", Usually, ["Serving Benchmark", "End-to-end Latency", "E2EL (ms)"]),
    series(&["client_queue_time"], QUEUE_TIME, WhenNamed, ["Serving Benchmark", "Wait for a Slot", "Client Queue Time (ms)"]),
    series(&["e2el_including_client_queue"], WITH_QUEUE_TIME, WhenNamed, ["Serving Benchmark", "Wait and E2EL", "E2EL incl. Client Queue (ms)"]),
    series(&["peak_memory"], "peak_memory_mb", Always, ["Serving Benchmark", "Peak Memory", "PEAK_MEMORY_MB (MB)"]),
    series(&["denoise_step_latency"], "denoise_step_latency_ms", Always, ["Serving Benchmark", "Denoising", "denoise step latency (ms)"]),
    series(&["ttft"], "ttft_ms", Usually, ["Text", "Time to First Token", "TTFT (ms)"]),
    series(&["tpot", "tpop"], "tpot_ms", Usually, ["Text", "Time per Output Token", "TPOT (ms)"]),
    series(&["itl"], "itl_ms", Usually, ["Text", "Inter-token Latency", "ITL (ms)"]),
    series(&["audio_ttfp"], "audio_ttfp_ms", Usually, ["Audio", "Time to First Packet", "AUDIO_TTFP (ms)"]),
    series(&["audio_audible"], "audio_audible_ms", Usually, ["Audio", "Time to Audible Sound", "AUDIO_AUDIBLE (ms)"]),
    series(&["audio_leading_silence"], "audio_leading_silence_ms", WhenNamed, ["Audio", "Leading Silence", "AUDIO_LEADING_SILENCE (ms)"]),
    series(&["audio_rtf"], "audio_rtf", Usually, ["Audio", "Real Time Factor", "AUDIO_RTF"]),
    series(&["audio_duration"], "audio_duration_s", Usually, ["Audio", "Audio Duration", "AUDIO_DURATION (s)"]),
    series(&["audio_underrun"], "audio_underrun_s", Usually, ["Audio", "Streaming Audio Underrun", "AUDIO_UNDERRUN (s)"]),
    series(&["audio_stutter"], "audio_stutter_ms", Usually, ["Audio", "Stalls Once Audible", "AUDIO_STUTTER (ms)"]),
    series(&["playback_start"], "playback_start_ms", Usually, ["Audio", "Start without Stalls", "PLAYBACK_START (ms)"]),
    series(&["duplex_client_ttft"], "duplex_client_ttft_ms", Always, ["Text", "From response.created", "DUPLEX_CLIENT_TTFT (ms)"]),
    series(&["duplex_client_ttfp"], "duplex_client_ttfp_ms", Always, ["Audio", "From response.created", "DUPLEX_CLIENT_TTFP (ms)"]),
    series(&["answer_ttfp"], "answer_ttfp_ms", WhenNamed, ["Audio", "First Packet of Each Answer", "ANSWER_TTFP (ms)"]),
    series(&["input_lag"], "input_lag_ms", Always, ["Load Generator", "Latest Piece of Input", "INPUT_LAG (ms)"]),
    series(&["image_generation"], "image_generation_ms", Always, ["Image", "Image Generation", "IMAGE_GENERATION (ms)"]),
    series(&["video_generation"], "video_generation_ms", Always, ["Video", "Video Generation", "VIDEO_GENERATION (ms)"]),
    series(&["video_rtf"], "video_rtf", Always, ["Video", "Real Time Factor", "VIDEO_RTF"]),
];

const fn series(
    names: &'static [&'static str],
    key: &'static str,
    shown: Shown,
    [section, title, label]: [&'static str; 3],
) -> Series {
    Series { names, key, section, title, label, shown }
}
