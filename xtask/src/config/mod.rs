//! Suites and stage configs, validated once into a plan of cells.

mod allowance;
mod backend;
mod case;
mod cell;
mod command;
mod dataset;
mod derived;
mod duration;
mod failures;
mod file;
mod goodput;
mod plan;
mod policy;
mod probe;
mod reference;
mod rules;
mod schema;
mod simulator;
pub mod source;
mod spelling;
pub mod stage;
mod suite;
mod threshold;
mod visual;
mod waiver;

pub use backend::{Backend, Makes, Takes};
pub use cell::{Cell, Load, Tier, Workload};
pub use command::{PLAIN_VLLM, Placeholders, ServerSpec};
pub use dataset::{
    Bucket, Contents, Dataset, Item, Layout, Length, Local, Locale, Location, Media, Modality,
    RandomMedia, RandomText, Row,
};
pub use derived::Derived;
pub use duration::parse_duration;
pub use failures::{FailureRate, Tally};
pub use file::{Config, FILE_NAME};
pub use plan::{Plan, Selection};
pub use policy::{Comparison, Objective, Policy, Role, Rule};
pub use probe::Probe;
pub use reference::Reference;
pub use rules::{DEFAULT_ROLE, Rules, Shape, default_policy, metric_named};
#[cfg(test)]
pub use simulator::{SHARED_FLAGS, SIMULATOR_FLAGS};
pub use spelling::{likely_meant, nearest};
pub use suite::{DEFAULT_MAX_BASELINE_AGE, Suite};
pub use visual::{Picture, Visual};
pub use waiver::{Bound, Waiver};
