//! The versioned store of what earlier runs measured. It knows nothing of verdicts.

mod calibration;
mod estimate;
mod extend;
mod model;
mod store;
mod update;
mod version;

pub use calibration::{Calibration, CellNoise};
pub use estimate::Times;
pub use model::{Baseline, BaselinePass, CellRuns};
pub use store::{BaselineFolder, Store};
pub use update::BaselineUpdate;
pub use version::{Requirement, parse_version, version_of_release};

/// How many passes `baseline record` takes.
pub const DEFAULT_RUNS: u32 = 5;
