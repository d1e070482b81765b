//! The versioned store of what earlier runs measured. It knows nothing of verdicts.

mod estimate;
mod extend;
mod model;
mod store;
mod version;

pub use extend::Addition;
pub use model::{Baseline, BaselinePass, CellRuns};
pub use store::{BaselineFolder, Store};
pub use version::{Requirement, parse_version, version_of_release};
