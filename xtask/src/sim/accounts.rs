//! How the end of a request shows in vLLM-Omni's Prometheus families.

use super::pipeline::Role;
use super::prometheus::{FINE_SECONDS, RATIOS, Registry, SECONDS, SIZES};
use super::timing::Work;
use super::trace::StageTrace;

pub const PEAK_MEMORY_MB: f64 = 2048.0;
const HIDDEN_STATE_BYTES: usize = 4096;
const CODEC_FRAME_BYTES: usize = 128;
const TRANSFER_SECONDS: f64 = 0.0002;
const TRANSFER_BYTES_PER_SECOND: f64 = 1e9;

pub fn success(registry: &mut Registry, work: &Work, stages: &[StageTrace]) {
    finished(registry, work.finish_reason());
    let end_ms = stages.iter().map(StageTrace::last_ms).fold(0.0, f64::max);
    let queued_ms: f64 = stages.iter().map(|stage| stage.queued_ms).sum();
    let tokens: usize = stages.iter().map(StageTrace::tokens).sum();
    registry.observe("e2e_request_latency_s", "", SECONDS, end_ms / 1e3);
    registry.observe("request_queue_wait_s", "", SECONDS, queued_ms / 1e3);
    registry.count("prompt_tokens", "", work.prompt_tokens as f64);
    registry.count("generation_tokens", "", tokens as f64);
    for stage in stages {
        let id = format!(r#",stage="{}""#, stage.id);
        let kind = if stage.role == Role::Diffusion { "diffusion" } else { "llm" };
        let typed = format!(r#"{id},stage_type="{kind}""#);
        registry.observe("stage_gen_time_s", &typed, SECONDS, stage.generation_ms() / 1e3);
        registry.observe("stage_in_queue_s", &id, SECONDS, stage.queued_ms / 1e3);
        if let (Some(canvas), Some(step_ms)) = (work.canvas, stage.denoise_step_ms(work)) {
            registry.set("peak_memory_mb", &id, PEAK_MEMORY_MB);
            registry.count("image_count", "", canvas.count as f64);
            registry.observe("image_pixels", "", SIZES, canvas.pixels() as f64);
            registry.observe("image_ttfp_s", &replica(stage), SECONDS, stage.first_ms() / 1e3);
            registry.observe("denoise_step_latency_s", &replica(stage), SECONDS, step_ms / 1e3);
        }
    }
    for hop in stages.windows(2) {
        transfer(registry, work, &hop[0], &hop[1]);
    }
}

/// The real server counts a request that its client left among the successes.
pub fn abort(registry: &mut Registry) {
    finished(registry, "abort");
}

pub fn failure(registry: &mut Registry) {
    registry.count("requests_failed", r#",reason="error""#, 1.0);
}

pub fn skipped_audio(registry: &mut Registry, stage: &StageTrace) {
    let labels = format!(r#",reason="no_audio_data"{}"#, replica(stage));
    registry.count("audio_skipped_requests", &labels, 1.0);
}

pub fn audio(registry: &mut Registry, stage: &StageTrace, sample_rate: u32) {
    let labels = replica(stage);
    let (mut seconds, mut underrun) = (0.0, 0.0_f64);
    for &(at_ms, samples) in &stage.outputs {
        underrun = underrun.max((at_ms - stage.first_ms()) / 1e3 - seconds);
        seconds += samples as f64 / f64::from(sample_rate);
    }
    registry.count("audio_frames", &labels, stage.units() as f64);
    registry.observe("audio_ttfp_s", &labels, SECONDS, stage.first_ms() / 1e3);
    registry.observe("audio_duration_s", &labels, SECONDS, seconds);
    registry.observe("audio_rtf", &labels, RATIOS, stage.generation_ms() / 1e3 / seconds);
    registry.observe("audio_underrun_s", &labels, FINE_SECONDS, underrun);
    if underrun <= 0.1 {
        registry.count("audio_continuity_ok", &format!(r#"{labels},threshold_ms="100""#), 1.0);
    }
}

fn finished(registry: &mut Registry, reason: &str) {
    registry.count("requests_success", &format!(r#",finished_reason="{reason}""#), 1.0);
}

fn transfer(registry: &mut Registry, work: &Work, from: &StageTrace, to: &StageTrace) {
    let bytes = match from.role {
        Role::Thinker => (work.prompt_tokens + from.units()) * HIDDEN_STATE_BYTES,
        _ => from.units() * CODEC_FRAME_BYTES,
    } as f64;
    let (from, to) = (from.id, to.id);
    let hop = format!(r#",from_replica="0",from_stage="{from}",to_replica="0",to_stage="{to}""#);
    registry.observe("transfer_size_bytes", &hop, SIZES, bytes);
    let seconds = TRANSFER_SECONDS + bytes / TRANSFER_BYTES_PER_SECOND;
    for family in ["transfer_tx_s", "transfer_rx_s", "transfer_in_flight_s"] {
        registry.observe(family, &hop, FINE_SECONDS, seconds);
    }
}

fn replica(stage: &StageTrace) -> String {
    format!(r#",replica="0",stage="{}""#, stage.id)
}
