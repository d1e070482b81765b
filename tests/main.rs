//! End-to-end tests: each runs the real binary in a scratch project.

mod sim;
mod support;
