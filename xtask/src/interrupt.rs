//! SIGINT and SIGTERM, turned into a flag that every wait in the gate polls.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::iterator::Signals;

/// Set by the handler itself, so that a child ended by the same signal is never noticed first.
static LAST_SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static FIRST_SIGNAL: AtomicUsize = AtomicUsize::new(0);
static COUNT: AtomicU32 = AtomicU32::new(0);

/// From now on a signal no longer ends the process: the caller must poll [`check`].
pub fn listen() -> Result<()> {
    const CANNOT: &str = "cannot listen for signals";
    for signal in [SIGINT, SIGTERM] {
        flag::register_usize(signal, LAST_SIGNAL.clone(), signal as usize).context(CANNOT)?;
    }
    let mut signals = Signals::new([SIGINT, SIGTERM]).context(CANNOT)?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            if COUNT.fetch_add(1, Ordering::SeqCst) == 0 {
                FIRST_SIGNAL.store(signal as usize, Ordering::SeqCst);
            }
        }
    });
    Ok(())
}

/// The number of the first signal received.
pub fn signal() -> Option<i32> {
    let noted = [FIRST_SIGNAL.load(Ordering::SeqCst), LAST_SIGNAL.load(Ordering::SeqCst)];
    noted.into_iter().find(|&signal| signal != 0).map(|signal| signal as i32)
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
