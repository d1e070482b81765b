//! Keeps paced turns from starting together. Their pieces would all fall due at one moment, again
//! and again, and the last would leave late.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// Several times what it takes to send a piece.
const GAP: Duration = Duration::from_micros(200);

#[derive(Default)]
pub struct Stagger {
    next: Cell<Option<Instant>>,
}

impl Stagger {
    /// Until this turn may start. The wait is in none of its times.
    pub async fn wait(&self) {
        let now = Instant::now();
        let start = self.next.get().map_or(now, |next| next.max(now));
        self.next.set(Some(start + GAP));
        if start > now {
            tokio::time::sleep_until(start.into()).await;
        }
    }
}
