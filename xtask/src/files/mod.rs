//! Bounded reads, atomic writes, and names that are safe as files. Nothing here knows what a file means.

mod json;
mod read;

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

pub use json::{
    Stamped, check_format, read_json, read_json_lines, sample_json_lines, write_json,
    write_json_lines,
};
pub use read::{Kind, bytes, decode, text, too_deep};

/// Starts the name of a file that is still being written.
const UNFINISHED: &str = ".perf-gate-unfinished-";

/// A reader sees the old content or the new, never a part.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |file| file.write_all(content.as_ref()))
}

/// Slower, but safe from a power cut, and from a network disk that says late that it is full.
pub fn write_durably(path: &Path, content: &str) -> Result<()> {
    replace(path, |file| file.write_all(content.as_bytes()).and_then(|()| file.sync_data()))
}

fn replace(path: &Path, fill: impl FnOnce(&mut fs::File) -> std::io::Result<()>) -> Result<()> {
    let attempt = || -> std::io::Result<()> {
        let folder = path.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // Temporary files are private by default; an artifact uploader may be another user.
        let mode = Permissions::from_mode(0o666);
        let mut file =
            tempfile::Builder::new().prefix(UNFINISHED).permissions(mode).tempfile_in(folder)?;
        fill(file.as_file_mut())?;
        file.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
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
