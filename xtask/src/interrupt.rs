//! SIGINT and SIGTERM, turned into a flag that every wait in the gate polls.

use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

static FIRST_SIGNAL: AtomicI32 = AtomicI32::new(0);
static COUNT: AtomicU32 = AtomicU32::new(0);

/// From now on a signal no longer ends the process: the caller must poll [`check`].
pub fn listen() -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM]).context("cannot listen for signals")?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let _ = FIRST_SIGNAL.compare_exchange(0, signal, Ordering::SeqCst, Ordering::SeqCst);
            COUNT.fetch_add(1, Ordering::SeqCst);
        }
    });
    Ok(())
}

/// The number of the first signal received.
pub fn signal() -> Option<i32> {
    Some(FIRST_SIGNAL.load(Ordering::SeqCst)).filter(|&signal| signal != 0)
}

/// A second signal asks to skip the server's grace period.
pub fn is_repeated() -> bool {
    COUNT.load(Ordering::SeqCst) > 1
}

/// Fails once a signal has arrived.
pub fn check() -> Result<()> {
    match signal() {
        None => Ok(()),
        Some(SIGINT) => bail!("interrupted by SIGINT"),
        Some(_) => bail!("interrupted by SIGTERM"),
    }
}
