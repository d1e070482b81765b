//! The metric catalogue, and request records turned into values.

mod catalogue;
mod client;
mod goodput;
mod metric;
mod playback;
mod request;
mod served;
mod stages;
mod statistic;
mod streaming;
pub mod subtask;
mod values;
mod visual;
mod wildcard;

pub use catalogue::{Entry, Outputs, look_up, names};
pub use client::{client_values, distortion};
pub use goodput::{Limits, goodput, limit_names};
pub use metric::{Direction, Metric};
pub use playback::Playback;
pub use request::{audio_rtf, itls_ms, tpot_ms};
pub use served::{served_values, skipped_audio, stage_names};
pub use statistic::Statistic;
pub use streaming::{ProbeKind, of_probe};
pub use values::{failures, values};
