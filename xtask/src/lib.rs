//! A performance gate for model servers.
//!
//! The command line and the stored files are the public interface. Data flows one way through
//! these modules, and each imports only from those declared above it; `docs/architecture.md`
//! says what each must never know.

pub mod interrupt;

pub mod stats;

pub mod record;

pub mod metrics;

pub mod config;

pub mod workload;

pub mod protocol;

pub mod load;

pub mod server;

pub mod baseline;

pub mod verdict;

pub mod report;

pub mod publish;

pub mod upstream;

pub mod gate;

pub mod sim;

pub mod starter;

pub mod cli;

#[cfg(any(test, fuzzing))]
pub mod fuzz;
