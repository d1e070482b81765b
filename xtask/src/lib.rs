//! A performance gate for model servers.
//!
//! The command line and the stored files are the public interface. The library exports only what
//! this package's own binary, tests and examples need, and what it exports keeps working too.
//!
//! Data flows one way through these modules, and each imports only from those declared above it;
//! `docs/architecture.md` says what each must never know.

mod interrupt;

mod stats;

mod diff;

mod secrets;

mod files;

mod console;

mod git;

mod record;

mod metrics;

mod config;

mod workload;

mod protocol;

mod http;

mod devices;

mod load;

mod server;

mod score;

mod baseline;

mod verdict;

mod report;

mod publish;

mod upstream;

mod runs;

mod project;

mod judge;

mod measure;

mod session;

mod suites;

mod history;

mod compare;

mod bisect;

mod release;

mod output;

mod sim;

mod starter;

mod commands;

mod cli;

#[cfg(any(test, fuzzing))]
pub mod fuzz;

// Without it, a fuzzing build compiles only what its targets reach.
#[cfg(not(fuzzing))]
pub use cli::{Arguments, main};

/// What the examples need to run the real decision on simulated evidence.
pub mod decision {
    pub use crate::config::{Policy, Role, Rule};
    pub use crate::metrics::{Direction, Metric};
    pub use crate::record::{Measurement, Purpose, Values};
    pub use crate::verdict::{
        CellEvidence, Confirmation as Means, Evidence, Procedure, ReferenceRun, Step, Verdict,
        judge, next_step,
    };
}
