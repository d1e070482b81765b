//! The load generator: one scheduler, to which the arrival pattern is data.

mod exchange;
pub mod http;
mod kept;
mod scheduler;
mod tokenizer;
mod upload;
mod visual;

pub use exchange::{Connection, Reading, elapsed_ms};
pub use scheduler::{Job, Manner, Sent, Stop, Watch, run};
pub use tokenizer::Tokenizer;
