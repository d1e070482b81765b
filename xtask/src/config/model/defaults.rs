//! What a cell is held to when its case and suite say nothing.

use crate::config::{Comparison, Objective, Policy, Role, Rule, Shape};
use crate::metrics::{self, Outputs, ProbeKind};

pub const DEFAULT_ROLE: Role = Role::Blocking { tolerance: 0.05 };

/// The few requests of a probe are far noisier than a median.
const MIN_PROBE_TOLERANCE: f64 = 0.25;

/// With its floor, this lets a request stutter for 20 ms where the reference does not at all.
const MIN_STUTTER_TOLERANCE: f64 = 0.2;
/// A case that asks for a score wants it gated, whatever it allows its speeds. With their floors,
/// these allow a word error rate one point above 0, and an accuracy three points below 0.7.
const WER_ROLE: Role = Role::Blocking { tolerance: 0.2 };
const ACCURACY_ROLE: Role = Role::Blocking { tolerance: 0.04 };

/// The policy of a case that sets no tolerance or objective.
pub fn default_policy(shape: Shape) -> Policy {
    with_defaults(shape, DEFAULT_ROLE)
}

pub fn with_defaults(shape: Shape, gated: Role) -> Policy {
    // At a fixed rate, throughput only echoes the load offered.
    let throughput = if shape.fixed_throughput { Role::Informs } else { gated };
    let draws = shape.outputs.image || shape.outputs.video;
    let for_drawing = [
        ("median_e2el_ms", gated),
        ("request_throughput", throughput),
        ("average_pixels_per_image", Role::Amount),
        ("mean_video_duration_s", Role::Amount),
        ("mean_video_frames", Role::Amount),
        ("median_video_rtf", Role::Informs),
        ("mean_denoise_step_latency_ms", Role::Informs),
        ("max_peak_memory_mb", Role::Informs),
    ];
    let defaults = [
        ("wer", WER_ROLE),
        ("capped_wer", WER_ROLE),
        ("accuracy", ACCURACY_ROLE),
        ("mean_barge_in_ms", at_least(MIN_PROBE_TOLERANCE, gated)),
        ("request_goodput", gated),
        ("goodput_rate", Role::Informs),
        ("median_audio_ttfp_ms", gated),
        ("median_audio_rtf", gated),
        ("audio_throughput", throughput),
        ("median_audio_audible_ms", gated),
        ("mean_audio_stutter_ms", at_least(MIN_STUTTER_TOLERANCE, gated)),
        ("median_ttft_ms", gated),
        ("median_tpot_ms", if shape.untimed_tokens { Role::Informs } else { gated }),
        // Beside audio, a request lasts as long as its speech, which says nothing about its text.
        ("output_throughput", if shape.outputs.audio { Role::Informs } else { throughput }),
        ("mean_audio_duration_s", Role::Amount),
        ("mean_output_tokens", Role::Amount),
        ("mean_text_wait_ms", Role::Amount),
        ("median_tokens_per_s", Role::Informs),
        ("mean_audio_audible_ms", Role::Informs),
        ("max_audio_stutter_ms", Role::Informs),
        ("median_audio_leading_silence_ms", Role::Informs),
        ("p99_audio_ttfp_ms", Role::Informs),
        ("p99_ttft_ms", Role::Informs),
        ("median_playback_start_ms", Role::Informs),
        ("mean_audio_underrun_s", Role::Informs),
        ("mean_audio_stalls", Role::Informs),
        ("p99_audio_chunk_gap_ms", Role::Informs),
        ("mean_terminal_audio_s", Role::Informs),
        ("median_e2el_ms", Role::Informs),
        ("max_answer_ttfp_ms", Role::Informs),
        ("median_session_setup_ms", Role::Informs),
        ("loaded_gpu_memory_mb", Role::Informs),
        ("peak_gpu_memory_mb", Role::Informs),
    ];
    let rule = |(name, role)| {
        let entry = metrics::look_up(name).filter(|entry| entry.is_produced_by(shape.outputs))?;
        Some(Rule { metric: entry.metric, role })
    };
    let first = if draws { &for_drawing[..] } else { &[] };
    let rest = defaults.into_iter().filter(|(name, _)| first.iter().all(|(own, _)| own != name));
    let sound = metrics::SOUND.map(|name| (name, Role::Amount));
    let rules = first.iter().copied().chain(rest).chain(sound).filter_map(rule).collect();
    of_probe(shape.outputs, gated, Policy { rules, ..Policy::default() })
}

fn at_least(least: f64, role: Role) -> Role {
    match role {
        Role::Blocking { tolerance } => Role::Blocking { tolerance: tolerance.max(least) },
        other => other,
    }
}

/// What a probe is held to by default. `usual` is an ordinary case's policy, and `gated` the role
/// of its gated metrics.
fn of_probe(outputs: Outputs, gated: Role, mut usual: Policy) -> Policy {
    let Some(kind) = outputs.probe else { return usual };
    if kind != ProbeKind::Sustained {
        let is_ordinary = |rule: &Rule| {
            metrics::look_up(&rule.metric.name)
                .is_some_and(|it| it.is_produced_by(Outputs { probe: None, ..outputs }))
        };
        // These few requests are there for comparison, not to gate speed.
        let speeds =
            usual.rules.iter_mut().filter(|rule| rule.role != Role::Amount && is_ordinary(rule));
        speeds.for_each(|rule| rule.role = Role::Informs);
    }
    let cold_gate = match outputs {
        Outputs { audio: true, .. } => "cold_audio_ttfp_ms",
        Outputs { text: true, .. } => "cold_ttft_ms",
        _ => "cold_e2el_ms",
    };
    let rule = |metric: metrics::Metric| {
        let role = match metric.name.as_str() {
            metrics::CAPACITY => gated,
            name if name == cold_gate => at_least(MIN_PROBE_TOLERANCE, gated),
            _ => Role::Informs,
        };
        Rule { metric, role }
    };
    let mut rules: Vec<Rule> = metrics::of_probe(outputs).into_iter().map(rule).collect();
    rules.append(&mut usual.rules);
    let objective = |&(name, comparison, limit): &(&str, Comparison, f64)| {
        Some(Objective { metric: metrics::look_up(name)?.metric, comparison, limit })
    };
    Policy { rules, objectives: objectives(kind).iter().filter_map(objective).collect(), ..usual }
}

fn objectives(kind: ProbeKind) -> &'static [(&'static str, Comparison, f64)] {
    use Comparison::{AtMost, Below};
    match kind {
        ProbeKind::Sustained => &[
            ("latency_drift", Below, 1.2),
            ("first_output_drift", Below, 1.5),
            ("memory_drift", Below, 0.1),
        ],
        ProbeKind::SlowConsumer => &[("audio_mismatch_s", AtMost, 0.0)],
        ProbeKind::BargeIn => &[("max_barge_in_ms", Below, 1000.0)],
        ProbeKind::Cancel => {
            &[("cancel_wasted_share", Below, 0.5), ("after_cancel_slowdown", Below, 2.0)]
        }
        ProbeKind::Cold => &[("cold_penalty_ms", Below, 1000.0)],
        ProbeKind::Capacity => &[],
    }
}
