//! Bringing the logs, audio, traces and stage configs of checked runs into the result's folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::stored::Stored;
use crate::record::RunFolder;

pub fn gather(run: &Stored, into: &RunFolder) -> Result<()> {
    let whole = into.path().canonicalize()?;
    for (position, folder) in run.folders.iter().enumerate() {
        if folder.path().canonicalize()? == whole {
            continue;
        }
        let manifest = folder.manifest()?;
        // Each shard numbers its servers from 1, so the names of their files would clash.
        let own = match &manifest.shard {
            _ if run.folders.len() == 1 => String::new(),
            Some(shard) => format!("shard-{}", shard.index),
            None => format!("run-{}", position + 1),
        };
        let is_named_in_report =
            manifest.profile.is_some() && manifest.profile == run.manifest.profile;
        let profile = if is_named_in_report { "" } else { &own };
        for (name, below) in [("logs", own.as_str()), ("audio", ""), ("profile", profile)] {
            bring(&folder.path().join(name), &whole.join(name).join(below))?;
        }
        for name in ["stage-config.yaml", "base-stage-config.yaml"] {
            bring_file(&folder.path().join(name), &whole.join(name))?;
        }
    }
    Ok(())
}

fn bring(from: &Path, to: &Path) -> Result<()> {
    files_in(from).iter().try_for_each(|file| bring_file(file, &to.join(file.strip_prefix(from)?)))
}

/// A symbolic link in a downloaded folder could lead to this job's own secrets, so none is followed.
fn bring_file(from: &Path, to: &Path) -> Result<()> {
    if !from.symlink_metadata().is_ok_and(|found| found.is_file()) || to.exists() {
        return Ok(());
    }
    let folder = to.parent().map_or(Ok(()), fs::create_dir_all);
    // Traces can run to gigabytes, which a hard link does not take again.
    let copy = |()| fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop));
    folder.and_then(copy).with_context(|| format!("cannot copy {}", from.display()))
}

/// At any depth, without following links.
pub fn files_in(path: &Path) -> Vec<PathBuf> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            entries.flat_map(|entry| files_in(&entry.path())).collect()
        }
        Ok(_) => vec![path.to_owned()],
        Err(_) => Vec::new(),
    }
}
