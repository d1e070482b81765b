//! Watching `/metrics` while a cell is measured.

use std::thread::sleep;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::Scrape;
use crate::http::{Target, block_on};
use crate::record::Activity;

/// Samples start this close, so that a short cell gets some, and grow to the longest pause.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The server renders `/metrics` on the thread that streams its answers, so a sample is followed
/// by a pause of at least this many times its own length.
const PAUSE_FOR_COST: u32 = 50;
const SETTLING_PAUSE: Duration = Duration::from_millis(20);
const SETTLING_TRIES: usize = 5;

/// Does `work`, and returns what the server counted meanwhile: nothing, if it does not say.
pub fn watch<T>(target: &Target, work: impl FnOnce() -> T) -> (T, Activity) {
    let Some(before) = settled(target) else { return (work(), Activity::default()) };
    let (done, mut activity) = std::thread::scope(|scope| {
        let (stop, stopped) = oneshot::channel::<()>();
        // A thread of its own, so that parsing never holds up a worker that times a response.
        let sampler = scope.spawn(|| {
            let mut peaks = Activity::default();
            block_on(async {
                tokio::select! {
                    () = sample(target, &mut peaks) => {}
                    _ = stopped => {}
                }
            });
            peaks
        });
        let done = work();
        drop(stop);
        (done, sampler.join().unwrap_or_default())
    });
    if let Some(after) = settled(target) {
        let increases = after.since(&before);
        activity.was_reset = increases.is_none();
        activity.increases = increases.unwrap_or_default();
    }
    (done, activity)
}

/// A server may count a request a moment after its last byte has left.
fn settled(target: &Target) -> Option<Scrape> {
    for _ in 1..SETTLING_TRIES {
        let scrape = Scrape::take(target)?;
        if scrape.in_flight().is_none_or(|requests| requests == 0.0) {
            return Some(scrape);
        }
        sleep(SETTLING_PAUSE);
    }
    Scrape::take(target)
}

/// Never ends.
async fn sample(target: &Target, peaks: &mut Activity) {
    let higher = |peak: Option<f64>, now| peak.into_iter().chain(now).reduce(f64::max);
    let (mut pause, mut cost) = (FIRST_PAUSE, Duration::ZERO);
    loop {
        tokio::time::sleep(pause.max(cost * PAUSE_FOR_COST)).await;
        let asked = Instant::now();
        if let Some(scrape) = Scrape::fetch(target).await {
            peaks.peak_running = higher(peaks.peak_running, scrape.running());
            peaks.peak_waiting = higher(peaks.peak_waiting, scrape.waiting());
            peaks.peak_in_flight = higher(peaks.peak_in_flight, scrape.in_flight());
        }
        (pause, cost) = ((pause * 3 / 2).min(LONGEST_PAUSE), asked.elapsed());
    }
}
