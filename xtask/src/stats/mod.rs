//! Statistics on plain numbers.

mod estimate;
mod outliers;
mod sample;

pub use estimate::{Estimate, Scatter};
pub use outliers::{high_fence, outliers};
pub use sample::Sample;
