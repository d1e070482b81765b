//! One cell on a server that is ready, or on two in turns. It knows nothing of baselines or run folders.

mod blocks;
mod cell;
mod differences;
mod excuses;
mod experience;
mod hang;
mod interleave;
mod lane;
mod machine;
pub mod probes;
mod prompts;
mod server;
mod server_metrics;
mod slack;
mod strict;

use crate::record::{Measurement, RequestRecord};

pub use blocks::cost as cost_in_blocks;
pub use experience::Experience;
pub use hang::HangDetector;
pub use interleave::{Contender, Interleaved, MAX_PASSES, interleave};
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
