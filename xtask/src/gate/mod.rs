//! Runs the other modules in order. It knows nothing of argument parsing.

mod accept;
mod admission;
mod advice;
mod announce;
mod assess;
mod bench;
mod bisect;
mod captures;
mod cell;
mod check;
mod checkout;
mod criteria;
mod details;
mod differences;
mod excuses;
mod explain;
mod hardware;
mod history;
mod imported;
mod merge;
mod options;
mod output;
mod plan;
mod probes;
mod profile;
mod progress;
mod project;
mod provenance;
mod record;
mod relay;
mod review;
mod run;
mod served;
mod session;
mod shard;
mod side;
mod sign_off;
mod silence;
mod standards;
mod stored;
mod strict;
mod take;
mod waivers;

pub use accept::{BaselineUpdate, update};
pub use bench::{BenchOptions, Case, Setting, bench};
pub use bisect::{BisectOptions, bisect};
pub use check::{CheckOptions, check};
pub use history::{HistoryOptions, history};
pub use options::RunOptions;
pub use output::{post, read_details, reassessed_report, write_reports};
pub use plan::plan;
pub use project::Project;
pub use record::{DEFAULT_RUNS, record};
pub use relay::publish;
pub use review::{diff, list, show};
pub use run::run;
pub use shard::ShardChoice;
pub use sign_off::{SignOffOptions, sign_off, withdraw_decision};
pub use standards::BaselineChoice;
#[cfg(any(test, fuzzing))]
pub use {assess::report as assess, stored::Stored};

/// Marks an error as the machine's rather than the user's, so that CI retries it.
#[derive(Debug)]
pub struct CannotMeasure;

impl std::fmt::Display for CannotMeasure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("could not measure")
    }
}
