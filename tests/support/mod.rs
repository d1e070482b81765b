//! What the tests share.

pub mod github;
mod project;
mod sim;

pub use project::*;
pub use sim::*;
