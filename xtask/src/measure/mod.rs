//! One cell on a server that is ready. It knows nothing of baselines or run folders.

mod cell;
mod excuses;
mod experience;
mod hang;
pub mod probes;
mod server;
mod server_metrics;
mod slack;
mod strict;

use crate::record::{Measurement, RequestRecord};

pub use experience::Experience;
pub use hang::HangDetector;
pub use server::LiveServer;
pub use slack::client_slack_ms;

#[derive(Default)]
pub struct Measured {
    pub measurement: Measurement,
    pub requests: Vec<RequestRecord>,
    pub warnings: Vec<String>,
    /// Why the profiler did not start or stop, if it was asked to.
    pub profiler_error: Option<anyhow::Error>,
}
