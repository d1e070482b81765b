//! Bounded reads, atomic writes, and names that are safe as files. Nothing here knows what a file means.

mod json;
mod read;

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use walkdir::{DirEntry, WalkDir};

pub use json::{
    Stamped, append_json_line, check_format, parse_json, read_json, read_json_lines,
    read_whole_json_lines, sample_json_lines, write_json, write_json_lines,
};
pub use read::{Kind, bytes, decode, text, too_deep};

/// Starts the name of a file that is still being written.
const UNFINISHED: &str = ".perf-gate-unfinished-";

/// A reader sees the old content or the new, never a part.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    Staged::new(path, |file| file.write_all(content.as_ref()))?.commit()
}

/// A file that is written whole, but not yet in its place. Dropping it leaves nothing.
pub struct Staged {
    file: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    /// Slower than [`write`], but safe from a power cut, and from a network disk that says late that it is full.
    pub fn durable(path: &Path, content: &str) -> Result<Self> {
        Self::new(path, |file| file.write_all(content.as_bytes()).and_then(|()| file.sync_data()))
    }

    pub fn commit(self) -> Result<()> {
        let moved = self.file.persist(&self.path).map(drop).map_err(|failure| failure.error);
        moved.with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn new(path: &Path, fill: impl FnOnce(&mut fs::File) -> io::Result<()>) -> Result<Self> {
        let attempt = || -> io::Result<Self> {
            let folder =
                path.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            let mut file = unfinished_in(folder)?;
            fill(file.as_file_mut())?;
            Ok(Self { file, path: path.to_owned() })
        };
        attempt().with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Fails unless files could be written in `folder`, which need not exist yet. Leaves nothing behind.
pub fn check_writable(folder: &Path) -> Result<()> {
    let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
    unfinished_in(nearest)
        .map(drop)
        .with_context(|| format!("cannot write to {}", folder.display()))
}

fn unfinished_in(folder: &Path) -> io::Result<NamedTempFile> {
    // Temporary files are private by default; an artifact uploader may be another user.
    let mode = Permissions::from_mode(0o666);
    tempfile::Builder::new().prefix(UNFINISHED).permissions(mode).tempfile_in(folder)
}

/// The regular files at any depth, sorted. No link below `folder` is followed.
pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path)
}

/// Removes what a killed [`write`] left in a folder. The caller holds that folder's lock.
pub fn remove_unfinished(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// SHA-256, in hexadecimal.
pub fn digest(content: impl AsRef<[u8]>) -> String {
    Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Stands for content in a workload's identity, so its form never changes.
pub fn content_id(content: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", &digest(content)[..16])
}

/// `name` with everything that is awkward in a file name replaced.
pub fn slug(name: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || "._".contains(c) { c } else { '-' };
    name.chars().take(80).map(keep).collect()
}

/// Suites and hardware keys name folders, so they must be one plain path component.
pub fn check_folder_name(name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c));
    ensure!(
        plain && name.starts_with(char::is_alphanumeric),
        "`{name}` names a folder, so start it with a letter or digit and use only those, `.`, `_`, `+` and `-`"
    );
    Ok(())
}

/// Relative to the working directory where possible, for a path that ends up in messages.
pub fn near(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).or_else(|_| path.strip_prefix(".")).unwrap_or(path).to_owned()
}
