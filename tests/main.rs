//! End-to-end tests: each runs the real binary in a scratch project.

mod gpu;
mod publish;
mod server;
mod sim;
mod support;
