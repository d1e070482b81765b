//! A config once it is validated. Nothing here knows TOML, or can be wrong.

pub mod backend;
pub mod cell;
pub mod dataset;
pub mod defaults;
pub mod derived;
pub mod failures;
pub mod file;
pub mod policy;
pub mod probe;
pub mod published;
pub mod rules;
pub mod server;
pub mod session;
pub mod suite;
pub mod transcriber;
pub mod visual;
pub mod waiver;
