//! What each stage did for one request, and the snapshot of it that responses carry.

use serde_json::{Value, json};

use super::pipeline::Role;
use super::timing::Work;

/// Times are milliseconds since the request arrived.
#[derive(Clone)]
pub struct StageTrace {
    pub id: usize,
    pub role: Role,
    pub queued_ms: f64,
    pub submitted_ms: f64,
    /// When each output was due, and its tokens, samples or images.
    pub outputs: Vec<(f64, usize)>,
}

impl StageTrace {
    pub fn first_ms(&self) -> f64 {
        self.outputs.first().map_or(0.0, |&(at, _)| at)
    }

    pub fn last_ms(&self) -> f64 {
        self.outputs.last().map_or(0.0, |&(at, _)| at)
    }

    pub fn generation_ms(&self) -> f64 {
        self.last_ms() - self.submitted_ms
    }

    pub fn units(&self) -> usize {
        self.outputs.iter().map(|&(_, units)| units).sum()
    }

    pub fn tokens(&self) -> usize {
        if matches!(self.role, Role::Thinker | Role::Talker) { self.units() } else { 0 }
    }

    /// Leaves out time in the queue.
    pub fn denoise_step_ms(&self, work: &Work) -> Option<f64> {
        let steps = f64::from(work.canvas?.denoise_steps);
        Some((self.generation_ms() - self.queued_ms) / steps)
    }

    /// This stage's entry in `stage_metrics`.
    pub fn snapshot(&self, work: &Work, sample_rate: u32) -> Value {
        let gaps: Vec<f64> = self.outputs.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        let span_ms = self.last_ms() - self.first_ms();
        let mean_gap_ms = span_ms / gaps.len().max(1) as f64;
        let output_type = match self.role {
            Role::Thinker => Some("text"),
            Role::Talker => None,
            Role::Code2Wav => Some("audio"),
            Role::Diffusion => Some("image"),
        };
        let mut snapshot = match self.role {
            Role::Thinker | Role::Talker => json!({
                "vllm_ttft_ms": self.first_ms() - self.submitted_ms,
                "vllm_tpot_ms": mean_gap_ms,
                "vllm_itl_ms": mean_gap_ms,
                "vllm_itls_ms": gaps,
            }),
            Role::Code2Wav => json!({
                "audio_frames": self.units(),
                "audio_sample_rate": sample_rate,
                "audio_duration_s": self.units() as f64 / f64::from(sample_rate),
            }),
            Role::Diffusion => json!({
                "image_pixels": work.canvas.map(|canvas| canvas.pixels() * canvas.count as u64),
                "image_time_to_first_output_ms": self.first_ms(),
                "denoise_step_latency_ms": self.denoise_step_ms(work),
            }),
        };
        let is_first = self.id == 0;
        for (key, value) in [
            ("stage_id", json!(self.id)),
            ("stage_name", json!(self.role.name())),
            ("final_output_type", json!(output_type)),
            ("finish_reason", json!(if is_first { work.finish_reason() } else { "stop" })),
            ("num_tokens_in", json!(if is_first { work.prompt_tokens } else { 0 })),
            ("num_tokens_out", json!(self.tokens())),
            ("stage_gen_time_ms", json!(self.generation_ms())),
            ("postprocess_time_ms", json!(0.0)),
            ("serving_time_to_first_output_ms", json!(self.first_ms())),
            ("output_unit_type", json!(output_type.unwrap_or("stream"))),
            ("output_unit_count", json!(self.units())),
            ("time_per_output_unit_ms", json!(span_ms / (self.units().max(2) - 1) as f64)),
            ("inter_output_latency_ms", json!(mean_gap_ms)),
            ("inter_output_latencies_ms", json!(gaps)),
        ] {
            snapshot[key] = value;
        }
        snapshot
    }
}
