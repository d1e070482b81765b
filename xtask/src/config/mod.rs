//! Suites and stage configs, validated once into a plan of cells.
//!
//! `keys` is the file as written, `model` is what it means, and `read` turns the one into the other.

mod duration;
mod keys;
mod model;
mod plan;
mod read;
mod simulator;
pub mod source;
mod spelling;
pub mod stage;
mod two_servers;

pub use duration::parse_duration;
pub use model::backend::{Backend, Makes, TRIGGER, Takes};
pub use model::cell::{Cell, Load, Shape, Tier, Workload};
pub use model::dataset::{
    Bucket, Contents, Dataset, Item, Layout, Length, Local, Locale, Location, Media, Modality,
    RandomMedia, RandomText, Row,
};
pub use model::defaults::{DEFAULT_ROLE, default_policy};
pub use model::failures::{FailureRate, Tally};
pub use model::file::Config;
pub use model::policy::{Comparison, Derived, Objective, Policy, Role, Rule};
pub use model::probe::Probe;
pub use model::published::PublishedFigure;
pub use model::rules::Rules;
pub use model::server::{PLAIN_VLLM, Placeholders, ServerSpec};
pub use model::session::{LONGEST_INPUT_S, SessionShape};
pub use model::suite::{DEFAULT_MAX_BASELINE_AGE, Suite};
pub use model::transcriber::TranscriberSpec;
pub use model::visual::{Picture, Visual};
pub use model::waiver::{Bound, Waiver};
pub use plan::{Plan, Selection};
pub use read::FILE_NAME;
#[cfg(test)]
pub use simulator::{SHARED_FLAGS, SIMULATOR_FLAGS};
pub use spelling::{check_cases, likely_meant, metric_named, metrics_named, nearest, unknown};
