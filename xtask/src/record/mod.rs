//! What was observed, and its files. Nothing here knows how it will be judged.

mod measurement;

pub use measurement::{Failure, Measurement, Purpose, Values};
