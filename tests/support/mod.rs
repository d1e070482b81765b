//! What the tests share.

mod datasets;
mod git;
pub mod github;
mod project;
mod release;
mod shipped;
mod sim;
pub mod stub;
mod suites;
mod text;

pub use datasets::wav;
pub use project::*;
pub use release::*;
pub use shipped::*;
pub use sim::*;
pub use suites::*;
pub use text::*;
