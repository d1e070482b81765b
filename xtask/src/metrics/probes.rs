//! What probes report. Their formulas are with the probes, in `measure/probes/`.

use super::Direction::{Higher, Lower, Neither};
use super::definition::Formula::Observed;
use super::definition::Needs::Probe;
use super::definition::ProbeKind::{Cancel, Capacity, Cold, SlowConsumer, Sustained};
use super::definition::{Definition, define};

pub const CAPACITY: &str = "capacity";
/// 1 if the objective still held at the top of the range, which is then all that `capacity` says.
pub const CAPACITY_CAPPED: &str = "capacity_capped";
pub const MEMORY_DRIFT: &str = "memory_drift";

#[rustfmt::skip]
pub(super) const TABLE: &[Definition] = &[
    define("latency_drift", "×", Lower, Probe(Sustained), Observed),
    define("first_output_drift", "×", Lower, Probe(Sustained), Observed),
    define(MEMORY_DRIFT, "", Lower, Probe(Sustained), Observed).floor(0.02),
    define("gpu_memory_growth_mb", "MiB", Lower, Probe(Sustained), Observed).floor(64.0),
    define("host_memory_growth_mb", "MiB", Lower, Probe(Sustained), Observed).floor(64.0),

    define("audio_mismatch_s", "s", Lower, Probe(SlowConsumer), Observed).floor(0.08),
    define("audio_delivered_share", "", Higher, Probe(SlowConsumer), Observed),
    define("reader_lag_s", "s", Neither, Probe(SlowConsumer), Observed).floor(0.1),

    define("cancel_ms", "ms", Lower, Probe(Cancel), Observed).floor(20.0),
    define("cancel_wasted_share", "", Lower, Probe(Cancel), Observed).floor(0.05),
    define("after_cancel_slowdown", "×", Lower, Probe(Cancel), Observed),

    define(CAPACITY, "", Higher, Probe(Capacity), Observed),
    define(CAPACITY_CAPPED, "", Neither, Probe(Capacity), Observed).floor(1.0),

    define("cold_audio_ttfp_ms", "ms", Lower, Probe(Cold), Observed),
    define("cold_ttft_ms", "ms", Lower, Probe(Cold), Observed),
    define("cold_e2el_ms", "ms", Lower, Probe(Cold), Observed),
    define("cold_penalty_ms", "ms", Lower, Probe(Cold), Observed).floor(100.0),
];
