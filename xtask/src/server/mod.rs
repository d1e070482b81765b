//! Starting, watching and stopping the server under test.

mod claim;
mod hardware;
mod launch;
mod log;
mod memory;
mod nvidia;
mod port;
mod probe;
pub mod prometheus;
mod running;
mod secrets;
mod supervised;
mod teardown;
mod tree;
mod watchdog;

use std::time::Duration;

pub use claim::Claim;
pub use hardware::{Hardware, check_idle, detect};
pub use launch::Launch;
pub use memory::Memory;
pub use nvidia::Gpu;
pub use running::Server;
pub use secrets::{Secrets, redact};
pub use supervised::{Invocation, run_command};
pub use watchdog::{WatchdogOptions, watch};

/// How often a wait looks at the clock and the interrupt flag.
const POLL: Duration = Duration::from_millis(20);
