//! The files that `init` gives another repository: this one's own, adapted to an installed gate.

mod adapt;
mod existing;
mod files;
mod write;

use std::path::Path;

use anyhow::Result;

pub use adapt::{Source, URL_VARIABLE, git_revision, git_url, release_url, sha256};
pub use existing::advice;
pub use files::System;
pub use write::Outcome;

/// Writes what `folder` lacks, and says what became of each path.
pub fn write(
    folder: &Path,
    systems: &[System],
    source: &Source,
) -> Result<Vec<(&'static str, Outcome)>> {
    let wanted = |file: &&files::File| {
        file.systems.is_empty() || file.systems.iter().any(|system| systems.contains(system))
    };
    let create = |file: &files::File| {
        Ok((file.path, write::create(folder, file.path, &adapt::text(file, source))?))
    };
    files::ALL.iter().filter(wanted).map(create).collect()
}
