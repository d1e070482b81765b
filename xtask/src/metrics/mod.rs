//! The metric catalogue, and request records turned into values.

mod batch;
mod catalogue;
mod client;
mod definition;
mod goodput;
mod listening;
pub mod machine;
mod metric;
mod playback;
mod probes;
mod request;
mod scores;
mod server;
mod sessions;
mod stages;
mod statistic;
mod streaming;
pub mod subtask;
mod values;
mod visual;
mod wildcard;

pub use catalogue::{Entry, aspect_of, forerunner, is_cost, look_up, names, of_probe, witness};
pub use client::{client_values, distortion};
pub use definition::{Aspect, Outputs, ProbeKind, Score};
pub use goodput::{Limits, goodput, limit_names};
pub use listening::SOUND;
pub use metric::{Direction, Metric};
pub use playback::Playback;
pub use probes::{CAPACITY, CAPACITY_CAPPED, MEMORY_DRIFT};
pub use request::{CELL_TIME, audio_duration_s, audio_rtf, itls_ms, tpot_ms};
pub use scores::{STANDARD_ERROR, standard_error_of};
pub use server::{server_values, skipped_audio, stage_names};
pub use statistic::Statistic;
pub use values::{failures, values};
