//! End-to-end tests: each runs the real binary in a scratch project.

mod publish;
mod sim;
mod support;
