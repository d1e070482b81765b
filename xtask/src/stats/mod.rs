//! Statistics on plain numbers.

mod sample;

pub use sample::Sample;
