//! Starting, watching and stopping the server under test.

mod cpu;
mod health;
mod launch;
mod log;
mod memory;
mod port;
pub mod prometheus;
mod running;
mod supervised;
mod tree;
mod watchdog;

pub use cpu::{CpuReading, CpuUse};
pub use launch::Launch;
pub use memory::Memory;
pub use running::Server;
pub use supervised::{Invocation, run_command};
pub use watchdog::{WatchdogOptions, watch};
