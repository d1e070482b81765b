//! Waiting until nothing holds memory on some GPUs.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::vendor::Gpu;
use crate::console;
use crate::interrupt::{self, POLL};

const DRAIN_BEFORE_START: Duration = Duration::from_secs(5);
const DRAIN_AFTER_STOP: Duration = Duration::from_secs(30);

/// Fails if something else holds memory on one of `gpus`, after a wait for it to drain.
pub fn check_idle(gpus: &[Gpu]) -> Result<()> {
    let Some(Gpu { vendor, .. }) = gpus.first() else { return Ok(()) };
    match wait_until_idle(gpus, DRAIN_BEFORE_START) {
        Ok(None) => Ok(()),
        Ok(Some(usage)) => bail!(
            "the GPU is busy: {usage}. Wait for the job that holds it, or choose others with {}",
            vendor.variables[0]
        ),
        Err(error) if vendor.is_fatal(&error) => Err(error),
        Err(error) => {
            interrupt::check()?;
            console::warn(&format!("cannot tell whether the GPU is busy: {error:#}"));
            Ok(())
        }
    }
}

/// A warning if a stopped server's memory does not come back. After a signal there is no time.
pub fn wait_for_release(gpus: &[Gpu]) -> Option<String> {
    let problem = match wait_until_idle(gpus, DRAIN_AFTER_STOP) {
        Ok(usage) => format!("did not come back in {} s: {}", DRAIN_AFTER_STOP.as_secs(), usage?),
        Err(_) if interrupt::signal().is_some() => return None,
        Err(error) => format!("could not be read: {error:#}"),
    };
    Some(format!("after the server stopped, GPU memory {problem}"))
}

/// Describes what is still in use after `limit`.
fn wait_until_idle(gpus: &[Gpu], limit: Duration) -> Result<Option<String>> {
    let since = Instant::now();
    loop {
        let describe = |(gpu, used): (&Gpu, Option<f64>)| {
            let used = used.filter(|&used| used > gpu.vendor.idle_mb)?;
            Some(format!("{gpu} has {used:.0} MiB in use"))
        };
        let busy: Vec<_> = gpus.iter().zip(super::used_mb(gpus)?).filter_map(describe).collect();
        if busy.is_empty() || since.elapsed() >= limit {
            return Ok((!busy.is_empty()).then(|| busy.join(", ")));
        }
        sleep(10 * POLL);
    }
}
