//! The watchdog's way to end a tree: the stop command, SIGTERM, a grace period, SIGKILL.

use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process_group};

use super::{Children, Exit, Order, Orders};
use crate::server::tree::{Process, Tree};

/// How long a step may last, and when it ends at the latest once there is a hurry.
#[derive(Clone, Copy)]
struct Limit {
    normal: Duration,
    after_hurry: Duration,
}

const fn limit(normal_ms: u64, after_hurry_ms: u64) -> Limit {
    let (normal, after_hurry) =
        (Duration::from_millis(normal_ms), Duration::from_millis(after_hurry_ms));
    Limit { normal, after_hurry }
}

// CI systems kill a cancelled job after 7.5 s or more. The gate promises to be gone in 6 s, and
// has a report to write after the last step.
const STOP_COMMAND: Limit = limit(15_000, 2_000);
const GRACE: Limit = limit(15_000, 3_500);
/// Workers that outlived their server have no one left to shut them down in order.
const ORPHANS_GRACE: Limit = limit(2_000, 3_500);
const KILLING: Limit = limit(10_000, 4_300);

/// Returns warnings about what went wrong on the way.
pub fn run(
    tree: &Tree,
    children: &mut Children,
    orders: &mut Orders,
    has_exited: bool,
) -> Vec<String> {
    let mut warnings = Vec::new();
    let stopper = children.spawn_stop_command().transpose().unwrap_or_else(|error| {
        warnings.push(format!("the stop command did not start: {error:#}"));
        None
    });
    if let Some(stopper) = stopper {
        // Not even a second signal cuts this short, since nothing else can end a container.
        wait_until(orders, STOP_COMMAND, |_| children.exit_of(stopper).is_some());
    }

    tree.signal(Signal::TERM, stopper);
    tree.signal(Signal::CONT, None);
    wait_until(orders, if has_exited { ORPHANS_GRACE } else { GRACE }, |orders| {
        let is_stopping = stopper.is_some_and(|stopper| children.exit_of(stopper).is_none());
        children.reap();
        orders.has(Order::Kill) || !is_stopping && tree.is_empty()
    });

    match stopper.map(|stopper| (stopper, children.exit_of(stopper))) {
        Some((_, Some(status))) if !status.success() => {
            warnings.push(format!("the stop command {}", Exit::Status(status)));
        }
        Some((stopper, None)) => {
            let _ = kill_process_group(stopper, Signal::KILL);
            warnings.push("the stop command took too long and was killed".to_owned());
        }
        _ => {}
    }

    // Repeated, because a worker may fork between the listing and the signal.
    let is_gone = wait_until(orders, KILLING, |_| {
        let is_empty = tree.is_empty();
        if !is_empty {
            tree.signal(Signal::KILL, None);
        }
        children.reap();
        is_empty
    });
    if !is_gone {
        let name = |it: &Process| format!(" {} ({})", it.pid.as_raw_pid(), it.name);
        let names: String = tree.members().iter().map(name).collect();
        warnings.push(format!("processes were still there after SIGKILL:{names}"));
    }
    warnings
}

/// Returns whether `is_done` came true in time.
fn wait_until(orders: &mut Orders, limit: Limit, mut is_done: impl FnMut(&Orders) -> bool) -> bool {
    let since = Instant::now();
    while !is_done(orders) {
        if since.elapsed() >= limit.normal || orders.time_in_hurry() >= limit.after_hurry {
            return false;
        }
        orders.wait();
    }
    true
}
