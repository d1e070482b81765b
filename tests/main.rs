//! End-to-end tests: each runs the real binary in a scratch project.

mod against;
mod baseline;
mod bench;
mod bisect;
mod captures;
mod client;
mod commands;
mod config;
mod datasets;
mod derived;
#[cfg(target_os = "linux")]
mod faults;
mod flows;
mod formats;
mod gate;
mod gpu;
mod help;
mod history;
mod images;
mod import;
mod init;
mod inputs;
mod limits;
mod load;
mod probes;
mod profile;
mod prometheus;
mod publish;
mod reports;
mod server;
mod shards;
mod sign_off;
mod sim;
mod stages;
mod support;
mod upstream;
