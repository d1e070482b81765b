//! Suites and stage configs, validated once into a plan of cells.

mod policy;
mod spelling;
pub mod stage;

pub use policy::{Comparison, Objective, Policy, Role, Rule};
pub use spelling::{likely_meant, nearest};
