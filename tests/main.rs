//! End-to-end tests: each runs the real binary in a scratch project.

mod against;
mod baseline;
mod bench;
mod bisect;
mod captures;
mod config;
mod datasets;
mod derived;
mod gate;
mod gpu;
mod history;
mod images;
mod import;
mod load;
mod probes;
mod profile;
mod prometheus;
mod publish;
mod server;
mod shards;
mod sign_off;
mod sim;
mod stages;
mod support;
mod upstream;
