//! What ends a run early, for every wait in the gate to poll: a signal, or the end of its budget.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;
use signal_hook::iterator::Signals;

/// Set by the handler itself, so that a child ended by the same signal is never noticed first.
static LAST_SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static FIRST_SIGNAL: AtomicUsize = AtomicUsize::new(0);
static COUNT: AtomicU32 = AtomicU32::new(0);

/// From now on a signal no longer ends the process: the caller must poll [`check`].
pub fn listen() -> Result<()> {
    const CANNOT: &str = "cannot listen for signals";
    // A second listener would count each signal twice.
    static IS_LISTENING: AtomicBool = AtomicBool::new(false);
    if IS_LISTENING.swap(true, Ordering::SeqCst) {
        return Ok(());
    }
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

/// From now on a write past `ulimit -f` fails as on a full disk, where it would end the process.
pub fn survive_file_size_limit() {
    let _ = flag::register(SIGXFSZ, Arc::default());
}

pub fn survive_hang_up() {
    let _ = flag::register(SIGHUP, Arc::default());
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

/// The time that a run may take; by default, any.
#[derive(Debug, Clone, Copy, Default)]
pub struct Budget {
    deadline: Option<Instant>,
}

/// The one error that leaves a run inconclusive rather than broken.
#[derive(Debug)]
pub struct OutOfBudget;

impl Budget {
    pub fn from_now(time: Option<Duration>) -> Self {
        Self { deadline: time.and_then(|time| Instant::now().checked_add(time)) }
    }

    pub fn left(self) -> Duration {
        self.deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()))
    }

    /// Fails once a signal has arrived or the time is up.
    pub fn check(self) -> Result<()> {
        check()?;
        ensure!(!self.left().is_zero(), OutOfBudget);
        Ok(())
    }
}

impl std::fmt::Display for OutOfBudget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the budget ran out")
    }
}

/// How often a wait looks at the clock and the interrupt flag.
pub const POLL: Duration = Duration::from_millis(20);

/// Marks an error as the machine's rather than the user's, so that CI retries it.
#[derive(Debug)]
pub struct CannotMeasure;

impl std::fmt::Display for CannotMeasure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("could not measure")
    }
}
