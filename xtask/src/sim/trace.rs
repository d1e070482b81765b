//! What each stage did for one request, and the snapshot of it that responses carry.

use serde_json::{Value, json};

use super::kind::StageKind;
use super::timing::Work;

/// Times are milliseconds since the request arrived.
#[derive(Clone)]
pub struct StageTrace {
    pub id: usize,
    pub kind: StageKind,
    pub queued_ms: f64,
    pub submitted_ms: f64,
    /// When each output was due, and its tokens, samples or images.
    pub outputs: Vec<(f64, usize)>,
    pub has_ended: bool,
}

impl StageTrace {
    pub fn new(id: usize, kind: StageKind) -> Self {
        Self { id, kind, queued_ms: 0.0, submitted_ms: 0.0, outputs: Vec::new(), has_ended: false }
    }

    pub fn gaps_ms(&self) -> Vec<f64> {
        self.outputs.windows(2).map(|pair| pair[1].0 - pair[0].0).collect()
    }

    pub fn prompt_tokens(&self, work: &Work) -> usize {
        if self.id == 0 && self.kind != StageKind::Diffusion { work.prompt_tokens } else { 0 }
    }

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
        if matches!(self.kind, StageKind::Thinker | StageKind::Talker) { self.units() } else { 0 }
    }

    /// Leaves out time in the queue.
    pub fn denoise_step_ms(&self, work: &Work) -> Option<f64> {
        let steps = f64::from(work.canvas?.denoise_steps);
        Some((self.generation_ms() - self.queued_ms) / steps)
    }

    /// Adds this stage to a response's `metrics`, whose top level describes the stage added last.
    pub fn report(&self, metrics: &mut Value, work: &Work, sample_rate: u32) {
        let snapshot = self.snapshot(work, sample_rate);
        for key in ["stage_id", "final_output_type", "num_tokens_in", "num_tokens_out"] {
            metrics[key] = snapshot[key].clone();
        }
        metrics["stage_metrics"][self.id.to_string()] = snapshot;
    }

    /// Every stage has every field, with 0 for what does not apply to it.
    fn snapshot(&self, work: &Work, sample_rate: u32) -> Value {
        let gaps = self.gaps_ms();
        let mean_gap_ms = (self.last_ms() - self.first_ms()) / gaps.len().max(1) as f64;
        let (output_type, finish_reason) = match self.kind {
            StageKind::Thinker => (Some("text"), Some(work.finish_reason())),
            StageKind::Talker => (None, Some("stop")),
            StageKind::Code2Wav => (Some("audio"), Some("stop")),
            StageKind::Diffusion => (Some("image"), None),
        };
        let (speaks, paints) =
            (self.kind == StageKind::Code2Wav, self.kind == StageKind::Diffusion);
        let only = |applies: bool, figure: f64| if applies { figure } else { 0.0 };
        let samples = if speaks { self.units() } else { 0 };
        let last_chunk = self.outputs.last().filter(|_| speaks).map(|&(_, samples)| samples);
        json!({
            "stage_id": self.id,
            "stage_name": self.kind.name(),
            "final_output_type": output_type,
            "finish_reason": finish_reason,
            "num_tokens_in": self.prompt_tokens(work),
            "num_tokens_out": self.tokens(),
            "stage_gen_time_ms": self.generation_ms(),
            "postprocess_time_ms": 0.0,
            "serving_time_to_first_output_ms": self.first_ms(),
            "output_unit_type": output_type.unwrap_or("stream"),
            "output_unit_count": last_chunk.unwrap_or(self.units()),
            "time_per_output_unit_ms": only(!speaks, mean_gap_ms),
            "inter_output_latency_ms": mean_gap_ms,
            "inter_output_latencies_ms": gaps,
            "vllm_ttft_ms": only(!paints, self.first_ms() - self.submitted_ms),
            "vllm_tpot_ms": only(!speaks, mean_gap_ms),
            "vllm_itl_ms": mean_gap_ms,
            "vllm_itls_ms": gaps,
            "audio_frames": samples,
            "audio_sample_rate": if speaks { sample_rate } else { 0 },
            "audio_duration_s": samples as f64 / f64::from(sample_rate),
            "image_pixels": work.canvas.map_or(0, |canvas| canvas.pixels() * canvas.count as u64),
            "image_time_to_first_output_ms": only(paints, self.first_ms()),
            "denoise_step_latency_ms": self.denoise_step_ms(work).unwrap_or(0.0),
        })
    }
}
