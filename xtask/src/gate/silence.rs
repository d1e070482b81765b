//! Giving up on a server that is up but no longer finishes a request.

use anyhow::Result;

use super::cell::Measured;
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
    /// On a hung server the cell fails at once, where it would fail after a whole time-out.
    pub fn unless_hung(
        &mut self,
        cell: &Cell,
        measure: impl FnOnce() -> Result<Measured>,
    ) -> Result<Measured> {
        if let Self::Hung(since) = self {
            return Ok(not_sent(cell, since));
        }
        let measured = measure()?;
        *self = match std::mem::take(self) {
            _ if !measured.requests.iter().any(RequestRecord::timed_out) => Self::Answering,
            Self::Suspected(since) if measured.requests.iter().all(RequestRecord::timed_out) => {
                Self::Hung(since)
            }
            _ => Self::Suspected(cell.id.clone()),
        };
        Ok(measured)
    }
}

fn not_sent(cell: &Cell, since: &str) -> Measured {
    let reason = format!("not sent: the server has been hung since {since}");
    let failures = vec![Failure { reason, requests: 0 }];
    let measurement = Measurement { cell: cell.id.clone(), failures, ..Measurement::default() };
    Measured { measurement, requests: Vec::new(), warnings: Vec::new() }
}
