//! Keeping other gates off a run's GPUs.
//!
//! A GPU looks idle while a server is still importing, and between the servers of one run.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Gpu;
use crate::files;

/// Holds until it is dropped or the process ends, however that happens.
#[derive(Default)]
pub struct DeviceLock {
    _locks: Vec<File>,
}

impl DeviceLock {
    /// Where no lock can be made, the check on a GPU's memory is the only guard.
    pub fn on(gpus: &[Gpu]) -> Result<Self> {
        let mut locks = Vec::new();
        for (gpu, lock) in gpus.iter().filter_map(|gpu| Some((gpu, lock_file(gpu)?))) {
            if let Err(TryLockError::WouldBlock) = lock.try_lock() {
                bail!(
                    "the GPU is busy: another perf-gate is measuring on {gpu}. Wait for it, \
                     or choose others with {}",
                    gpu.vendor.variables[0]
                );
            }
            locks.push(lock);
        }
        Ok(Self { _locks: locks })
    }
}

/// Not in the temporary folder, since CI systems can give each job its own.
fn lock_file(gpu: &Gpu) -> Option<File> {
    let folder: PathBuf = std::env::home_dir()?.join(".cache/perf-gate");
    fs::create_dir_all(&folder).ok()?;
    File::create(folder.join(format!("{}.lock", files::slug(&gpu.uuid)))).ok()
}
