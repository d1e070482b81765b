//! Creates a file, unless something is in its way.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(PartialEq)]
pub enum Outcome {
    Written,
    /// Already there, with the text that it would have been given.
    Same,
    /// Something else is there.
    Differs,
    /// The path, or a folder on the way to it, is this symbolic link.
    Link(PathBuf),
}

pub fn create(folder: &Path, name: &str, text: &str) -> Result<Outcome> {
    // A link may lead out of the folder, which is all that the user offered.
    let mut steps = Path::new(name).ancestors().filter(|step| !step.as_os_str().is_empty());
    if let Some(link) = steps.find(|step| folder.join(step).is_symlink()) {
        return Ok(Outcome::Link(link.to_owned()));
    }
    let path = folder.join(name);
    if path.exists() {
        let is_same = path.is_file() && fs::read(&path).is_ok_and(|old| old == text.as_bytes());
        return Ok(if is_same { Outcome::Same } else { Outcome::Differs });
    }
    write_new(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Outcome::Written)
}

/// Whole or not at all, since the next `init` would keep half a file.
fn write_new(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mode = Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.persist_noclobber(path)?;
    Ok(())
}
