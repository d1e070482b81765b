//! The load generator: one scheduler, to which the arrival pattern is data.

mod exchange;
pub mod http;
mod scheduler;
mod upload;

pub use scheduler::{Job, Watch, run};
