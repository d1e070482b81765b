//! The load generator: one scheduler, to which the arrival pattern is data.

mod alarm;
mod connection;
mod exchange;
pub mod http;
mod job;
mod kept;
mod open_files;
mod pool;
mod pulse;
mod scheduler;
mod socket;
mod tls;
mod tokenizer;
mod upload;
mod visual;

pub use connection::DROPPED;
pub use exchange::{Reading, elapsed_ms};
pub use job::{Job, Manner, Sent, Stop, run};
pub use tokenizer::Tokenizer;
