//! The load generator watching itself: how late its timer fires, and how much CPU it uses.

use std::cell::Cell;
use std::io;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::timer::PreciseTimer;
use crate::record::ClientLoad;

const PERIOD: Duration = Duration::from_millis(10);

pub struct LagMonitor {
    began: Instant,
    cpu_before: Duration,
    beats: Cell<Beats>,
}

#[derive(Clone, Copy)]
struct Beats {
    /// When the last one was due, and when it came.
    last: (Instant, Instant),
    longest_ms: f64,
    /// Of each beat's lateness, in ms².
    squares: f64,
}

impl LagMonitor {
    pub fn new(began: Instant) -> Self {
        let beats = Beats { last: (began, began), longest_ms: 0.0, squares: 0.0 };
        Self { began, cpu_before: thread_cpu(), beats: Cell::new(beats) }
    }

    /// Ends only if the timer fails.
    pub async fn keep(&self) -> io::Result<()> {
        let mut alarm = PreciseTimer::default();
        loop {
            alarm.until(self.next_due()).await?;
            self.beat(Instant::now());
        }
    }

    /// For how long the client had not been looking, at a moment that has only just passed.
    pub fn behind_at(&self, moment: Instant) -> Duration {
        let (due, came) = self.beats.get().last;
        moment.saturating_duration_since(if moment <= came { due } else { self.next_due() })
    }

    pub fn client_load(&self, now: Instant) -> ClientLoad {
        // A stall that outlasts the last request has had no beat to end it.
        self.beat(now);
        let (beats, wall) = (self.beats.get(), (now - self.began).as_secs_f64().max(1e-6));
        ClientLoad {
            cpu_share: thread_cpu().saturating_sub(self.cpu_before).as_secs_f64() / wall,
            // A moment falls in a stall in proportion to its length, and then waits for half of it.
            mean_lag_ms: beats.squares / 2.0 / (wall * 1000.0),
            max_lag_ms: beats.longest_ms,
        }
    }

    fn next_due(&self) -> Instant {
        self.beats.get().last.1 + PERIOD
    }

    fn beat(&self, now: Instant) {
        let (beats, due) = (self.beats.get(), self.next_due());
        let late_ms = now.saturating_duration_since(due).as_secs_f64() * 1000.0;
        self.beats.set(Beats {
            last: (due, now),
            longest_ms: beats.longest_ms.max(late_ms),
            squares: beats.squares + late_ms * late_ms,
        });
    }
}

fn thread_cpu() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_is_seen_before_and_after_the_beat_that_ends_it() {
        let (began, ms) = (Instant::now(), Duration::from_millis);
        let monitor = LagMonitor::new(began);
        monitor.beat(began + ms(10));
        assert_eq!(monitor.behind_at(began + ms(15)), ms(0));
        assert_eq!(monitor.behind_at(began + ms(100)), ms(80));
        monitor.beat(began + ms(120));
        assert_eq!(monitor.behind_at(began + ms(100)), ms(80));
        assert_eq!(monitor.behind_at(began + ms(121)), ms(0));
        // Stalled for 100 ms of 125, and a moment within that waits 50 ms on average.
        let client_load = monitor.client_load(began + ms(125));
        assert!((client_load.mean_lag_ms - 40.0).abs() < 1e-6, "{client_load:?}");
        assert!((client_load.max_lag_ms - 100.0).abs() < 1e-6, "{client_load:?}");
    }
}
