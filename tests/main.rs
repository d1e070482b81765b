//! End-to-end tests: each runs the real binary in a scratch project.

mod against;
mod baseline;
mod bench;
mod captures;
mod config;
mod gate;
mod gpu;
mod load;
mod publish;
mod server;
mod sim;
mod support;
mod upstream;
