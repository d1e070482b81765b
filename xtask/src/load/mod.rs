//! The load generator: one scheduler, to which the arrival pattern is data.

mod conversation;
mod exchange;
mod job;
mod lag;
mod open_files;
mod pool;
mod prepared;
mod sampler;
mod scheduler;
mod session;
mod stagger;
mod thread;
mod timer;
mod tokenizer;
mod visual;

pub use exchange::{Reading, elapsed_ms};
pub use job::{Job, SendOptions, Sent, Stop};
pub use thread::run;
pub use tokenizer::Tokenizer;
