//! Temporary git worktrees, and removing those that a killed gate left behind.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempDir};

use super::Repository;

const PREFIX: &str = "perf-gate-";
const CHECKOUT: &str = "checkout";
/// Marks the folder as a gate's, and is locked for as long as that gate lives.
const LOCK: &str = "perf-gate-worktree.lock";

/// A git worktree outside the user's checkout, removed on drop.
pub struct Worktree {
    pub repository: Repository,
    pub commit: String,
    pub top: PathBuf,
    _folder: TempDir,
    _lock: File,
}

impl Worktree {
    pub fn add(repository: &Repository, commit: &str) -> Result<Self> {
        let (folder, lock) = locked_folder().context("cannot make a temporary folder")?;
        let top = folder.path().canonicalize()?.join(CHECKOUT);
        let worktree = Self {
            repository: repository.clone(),
            commit: commit.to_owned(),
            top,
            _folder: folder,
            _lock: lock,
        };
        let add = ["worktree", "add", "--detach", &worktree.top.to_string_lossy(), commit];
        // The user's hooks are for the user's checkouts.
        repository.git(&[&["-c", "core.hooksPath=/dev/null"], &add[..]].concat())?;
        Ok(worktree)
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        unregister(&self.repository, &self.top);
    }
}

/// Looks in git's list and in the temporary folder, since a CI job may get a fresh one of either.
pub fn remove_abandoned(root: &Path) {
    let repository = Repository { top: root.to_owned() };
    let listing = repository.git(&["worktree", "list", "--porcelain"]).unwrap_or_default();
    let tops = listing.lines().filter_map(|line| line.strip_prefix("worktree ")).map(Path::new);
    for top in tops.filter(|top| top.ends_with(CHECKOUT)) {
        let Some(folder) = top.parent().filter(|folder| has_our_name(folder)) else { continue };
        if is_abandoned(folder) || folder.try_exists().is_ok_and(|exists| !exists) {
            unregister(&repository, top);
            let _ = fs::remove_dir_all(folder);
        }
    }
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    for folder in entries.map(|entry| entry.path()) {
        if has_our_name(&folder) && is_abandoned(&folder) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

/// The lock gets its name only once it is held, or another gate could find it free.
fn locked_folder() -> std::io::Result<(TempDir, File)> {
    let folder = TempDir::with_prefix(PREFIX)?;
    let lock = NamedTempFile::new_in(&folder)?;
    // On a file system without locks, nobody else can take this one either.
    let _ = lock.as_file().try_lock();
    let lock = lock.persist(folder.path().join(LOCK))?;
    Ok((folder, lock))
}

fn has_our_name(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
}

fn is_abandoned(folder: &Path) -> bool {
    let user = rustix::process::geteuid().as_raw();
    let is_ours = folder.symlink_metadata().is_ok_and(|it| it.is_dir() && it.uid() == user);
    let open = || File::options().write(true).open(folder.join(LOCK));
    is_ours && open().is_ok_and(|lock| lock.try_lock().is_ok())
}

/// Git may have been killed while it added or removed this worktree. It then keeps it locked, which
/// takes the second `--force`, and refuses a part of one, though not one that is gone.
fn unregister(repository: &Repository, top: &Path) {
    let _ = fs::remove_dir_all(top);
    let _ = repository.git(&["worktree", "remove", "--force", "--force", &top.to_string_lossy()]);
}
