//! Statistics on plain numbers.

mod change_points;
mod estimate;
mod line;
mod outliers;
pub mod paired;
mod sample;

pub use change_points::{LASTING_RUNS, Stretch, course};
pub use estimate::{Estimate, Scatter};
pub use outliers::{high_fence, outliers};
pub use sample::{Sample, median};
