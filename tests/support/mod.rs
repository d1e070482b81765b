//! What the tests share.

mod project;
mod sim;

pub use project::*;
pub use sim::*;
