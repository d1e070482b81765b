//! How the end of a request shows in the Prometheus families of vLLM-Omni and of its engines.

use super::kind::StageKind;
use super::prometheus::{FINE_SECONDS, RATIOS, Registry, SECONDS, SIZES};
use super::timing::Work;
use super::trace::StageTrace;

pub const PEAK_MEMORY_MB: f64 = 2048.0;
/// What it takes to hand a request to the orchestrator, or to a stage.
pub const HANDOVER_MS: f64 = 0.2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Success,
    /// The stages finished, but speech reached its token limit, for which the route fails it.
    Runaway,
    ClientLeft,
    StageFailed,
}

pub fn request(registry: &mut Registry, work: &Work, stages: &[StageTrace], end: End) {
    match end {
        End::Success | End::Runaway => success(registry, work, stages),
        End::ClientLeft => failure(registry, "client_disconnect"),
        End::StageFailed => failure(registry, "stage_error"),
    }
    if work.is_speech() && work.streams {
        let (family, labels) = match end {
            End::Success => ("speech_stream_completed", ""),
            End::ClientLeft => ("speech_stream_aborted", r#",reason="cancelled""#),
            End::Runaway | End::StageFailed => ("speech_stream_aborted", r#",reason="error""#),
        };
        registry.count(family, labels, 1.0);
    }
    let mut input_ms = 0.0;
    for stage in stages.iter().filter(|stage| stage.kind != StageKind::Diffusion) {
        engine(registry, stage, input_ms);
        input_ms = stage.first_ms();
        if stage.kind == StageKind::Code2Wav && stage.units() > 0 && work.streams {
            registry.observe("audio_ttfp_s", &replica(stage), SECONDS, stage.first_ms() / 1e3);
        }
    }
    for hop in stages.windows(2) {
        transfer(registry, &hop[0], &hop[1], end == End::Success && !work.is_speech());
    }
}

/// The real server counts a request that failed among the successes too.
pub fn failure(registry: &mut Registry, reason: &str) {
    finished(registry, "abort");
    registry.count("requests_failed", &format!(r#",reason="{reason}""#), 1.0);
}

pub fn skipped_audio(registry: &mut Registry, stage: &StageTrace) {
    let labels = format!(r#",reason="no_audio_data"{}"#, replica(stage));
    registry.count("audio_skipped_requests", &labels, 1.0);
}

pub fn audio(registry: &mut Registry, work: &Work, stage: &StageTrace, sample_rate: u32) {
    let labels = replica(stage);
    let (mut seconds, mut underrun) = (0.0, 0.0_f64);
    for &(at_ms, samples) in &stage.outputs {
        underrun = underrun.max((at_ms - stage.first_ms()) / 1e3 - seconds);
        seconds += samples as f64 / f64::from(sample_rate);
    }
    registry.count("audio_frames", &labels, stage.units() as f64);
    registry.observe("audio_duration_s", &labels, SECONDS, seconds);
    registry.observe("audio_rtf", &labels, RATIOS, stage.generation_ms() / 1e3 / seconds);
    if work.streams {
        registry.observe("audio_underrun_s", &labels, FINE_SECONDS, underrun);
    }
    if work.streams && underrun <= 0.1 {
        registry.count("audio_continuity_ok", &format!(r#"{labels},threshold_ms="100""#), 1.0);
    }
}

/// vLLM-Omni itself sees only the stage that answers.
fn success(registry: &mut Registry, work: &Work, stages: &[StageTrace]) {
    let Some(last) = stages.last() else { return };
    finished(registry, if last.kind == StageKind::Thinker { work.finish_reason() } else { "stop" });
    registry.observe("e2e_request_latency_s", "", SECONDS, last.last_ms() / 1e3);
    registry.observe("request_queue_wait_s", "", SECONDS, HANDOVER_MS / 1e3);
    registry.count("prompt_tokens", "", stages[0].prompt_tokens(work) as f64);
    registry.count("generation_tokens", "", stages.iter().map(|s| s.tokens() as f64).sum());
    let family = if last.kind == StageKind::Diffusion { "diffusion" } else { "llm" };
    let labels = format!(r#",stage="{}",stage_type="{family}""#, last.id);
    registry.observe("stage_gen_time_s", &labels, SECONDS, last.generation_ms() / 1e3);
    pictures(registry, work, last);
}

fn pictures(registry: &mut Registry, work: &Work, stage: &StageTrace) {
    let (Some(canvas), Some(step_ms)) = (work.canvas, stage.denoise_step_ms(work)) else { return };
    let id = format!(r#",stage="{}""#, stage.id);
    registry.observe("stage_in_queue_s", &id, SECONDS, stage.queued_ms / 1e3);
    registry.set("peak_memory_mb", &id, PEAK_MEMORY_MB);
    registry.count("image_count", "", canvas.count as f64);
    registry.observe("image_pixels", "", SIZES, canvas.pixels() as f64);
    registry.observe("num_inference_steps", "", SECONDS, canvas.denoise_steps.into());
    registry.observe("image_ttfp_s", &replica(stage), SECONDS, stage.first_ms() / 1e3);
    registry.observe("denoise_step_latency_s", &replica(stage), SECONDS, step_ms / 1e3);
}

/// vLLM's own histograms. An engine takes any output for a token, and keeps a request in its queue
/// until `input_ms`, when the stage before has made something.
fn engine(registry: &mut Registry, stage: &StageTrace, input_ms: f64) {
    let labels = replica(stage);
    let mut observe = |family, ms: f64| registry.observe(family, &labels, FINE_SECONDS, ms / 1e3);
    if !stage.outputs.is_empty() {
        observe("vllm:time_to_first_token_seconds", stage.first_ms() - stage.submitted_ms);
    }
    stage.gaps_ms().into_iter().for_each(|gap| observe("vllm:inter_token_latency_seconds", gap));
    if stage.has_ended {
        let without_input_ms = (input_ms - stage.submitted_ms).max(0.0);
        observe("vllm:request_queue_time_seconds", without_input_ms + stage.queued_ms);
        observe("vllm:e2e_request_latency_seconds", stage.generation_ms());
    }
}

fn finished(registry: &mut Registry, reason: &str) {
    registry.count("requests_success", &format!(r#",finished_reason="{reason}""#), 1.0);
}

/// The real server times only the call that submits the next stage, and writes 0 for the rest.
fn transfer(registry: &mut Registry, from: &StageTrace, to: &StageTrace, is_received: bool) {
    let (from, to) = (from.id, to.id);
    let hop = format!(r#",from_replica="0",from_stage="{from}",to_replica="0",to_stage="{to}""#);
    registry.observe("transfer_tx_s", &hop, FINE_SECONDS, HANDOVER_MS / 1e3);
    registry.observe("transfer_size_bytes", &hop, SIZES, 0.0);
    if is_received {
        registry.observe("transfer_rx_s", &hop, FINE_SECONDS, 0.0);
        registry.observe("transfer_in_flight_s", &hop, FINE_SECONDS, 0.0);
    }
}

fn replica(stage: &StageTrace) -> String {
    format!(r#",replica="0",stage="{}""#, stage.id)
}
