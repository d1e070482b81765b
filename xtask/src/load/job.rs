//! One phase of a cell, as the load generator is given it and returns it.

use std::sync::Arc;
use std::time::Duration;

use super::exchange::Reading;
use crate::config::Cell;
use crate::http::{Connection, Target};
use crate::record::{ClientLoad, Recorder, RequestRecord};
use crate::workload::RequestPlan;

pub struct Job<'a> {
    pub target: &'a Target,
    pub model: &'a str,
    pub cell: &'a Cell,
    pub plan: &'a RequestPlan,
    pub options: SendOptions,
    /// The gate stores its records, and sends no more after a time-out, since on a hung server each
    /// further request costs as much. `bench` does neither.
    pub is_gated: bool,
    /// Without one, no audio is kept.
    pub recorder: Option<Arc<Recorder>>,
}

/// How a plan's requests are sent and read.
#[derive(Debug, Clone, Copy, Default)]
pub struct SendOptions {
    pub stop: Stop,
    pub reading: Reading,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stop {
    /// When each prompt has been sent once.
    #[default]
    AtEnd,
    /// After this long, or at a failure that settles the cell. A closed loop goes round
    /// its prompts; an open loop's schedule is already this long.
    After(Duration),
}

pub struct Sent {
    /// In the order sent: all of them, unless a timed phase outgrew its memory.
    pub records: Vec<RequestRecord>,
    /// Streams that were left unfinished. Dropping them is what cancels their requests.
    pub unfinished: Vec<Connection>,
    pub client_load: ClientLoad,
}
