//! Giving up on a server that is up but no longer finishes a request.

use super::Measured;
use crate::config::Cell;
use crate::record::{Failure, Measurement, RequestRecord};

/// What one server's cells have shown so far.
#[derive(Default)]
pub enum HangDetector {
    #[default]
    Answering,
    /// A request of this cell timed out, which its own `timeout` or workload may explain.
    Suspected(String),
    /// Then every request of the next cell did too.
    Hung(String),
}

impl HangDetector {
    /// On a hung server a cell fails at once, where it would fail after a whole time-out.
    pub fn failure_of(&self, cell: &Cell) -> Option<Measured> {
        if let Self::Hung(since) = self { Some(not_sent(cell, since)) } else { None }
    }

    pub fn observe(&mut self, Measured { measurement, requests, .. }: &Measured) {
        *self = match std::mem::take(self) {
            hung @ Self::Hung(_) => hung,
            _ if !requests.iter().any(RequestRecord::timed_out) => Self::Answering,
            Self::Suspected(since) if requests.iter().all(RequestRecord::timed_out) => {
                Self::Hung(since)
            }
            _ => Self::Suspected(measurement.cell.clone()),
        };
    }
}

fn not_sent(cell: &Cell, since: &str) -> Measured {
    let reason = format!("not sent: the server has been hung since {since}");
    let failures = vec![Failure { reason, requests: 0 }];
    let measurement = Measurement { cell: cell.id.clone(), failures, ..Measurement::default() };
    Measured { measurement, ..Measured::default() }
}
