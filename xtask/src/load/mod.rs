//! The load generator.

pub mod http;
