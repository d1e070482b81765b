//! vLLM-Omni's own result and test files, read and written at the edge. `docs/guides/upstream.md` lists their quirks.

mod diffusion;
mod files;
mod goodput;
mod json;
pub mod matrix;
mod name;
mod policy;
mod reading;
mod runs;
mod save;
mod serving;
mod settings;
mod variants;

pub use files::{Batch, SavedResult, read_file};
pub use goodput::goodput_limit;
pub use policy::policy;
pub use reading::{TEXT_ONLY, is_uncounted};
pub use runs::{Imported, one_run, separate_runs};
pub use save::{Benchmark, Saving, Series};
pub use settings::Settings;
pub use variants::differ_in_length;
