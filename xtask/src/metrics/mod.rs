//! The metric catalogue, and request records turned into values.

mod batch;
mod catalogue;
mod client;
mod definition;
mod goodput;
pub mod machine;
mod metric;
mod playback;
mod probes;
mod request;
mod server;
mod stages;
mod statistic;
mod streaming;
pub mod subtask;
mod values;
mod visual;
mod wildcard;

pub use catalogue::{Entry, look_up, names, of_probe};
pub use client::{client_values, distortion};
pub use definition::{Outputs, ProbeKind};
pub use goodput::{Limits, goodput, limit_names};
pub use metric::{Direction, Metric};
pub use playback::Playback;
pub use probes::MEMORY_DRIFT;
pub use request::{audio_rtf, itls_ms, tpot_ms};
pub use server::{server_values, skipped_audio, stage_names};
pub use statistic::Statistic;
pub use values::{failures, values};
