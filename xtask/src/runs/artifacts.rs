//! Making a folder hold a whole copy of a stored run, or of all its shards.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::StoredRun;
use crate::console;
use crate::record::{Manifest, Progress, RunFolder};

impl StoredRun {
    /// As far as judging and reporting need.
    pub fn copy_to(&self, folder: &RunFolder) -> Result<()> {
        // Without a manifest, the next run would take half a copy for someone's own files.
        folder.save_manifest(&Manifest { progress: Progress::Running, ..self.manifest.clone() })?;
        for measurement in &self.manifest.measurements {
            match self.requests(measurement) {
                Some(Ok(requests)) => folder.save_requests(measurement, &requests)?,
                // The verdict rests on the manifest, so this stops nothing.
                Some(Err(error)) => console::warn(&format!("requests are left out: {error:#}")),
                None => {}
            }
        }
        if let Err(error) = self.copy_files_to(folder, |top| top == RunFolder::WORST_CLIPS) {
            console::warn(&format!("clips are left out: {error:#}"));
        }
        folder.save_manifest(&self.manifest)
    }

    /// The logs, audio, traces and stage configs.
    pub fn copy_artifacts_to(&self, into: &RunFolder) -> Result<()> {
        self.copy_files_to(into, |top| top != RunFolder::WORST_CLIPS)
    }

    /// None is read through a link, which in a downloaded folder could lead to this job's own secrets.
    fn copy_files_to(&self, into: &RunFolder, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        for (position, folder) in (1..).zip(&self.folders) {
            let manifest = folder.manifest()?;
            // Each shard numbers its servers from 1, so the names of their files would clash.
            let part = match &manifest.shard {
                _ if self.folders.len() == 1 => String::new(),
                Some(shard) => format!("shard-{}", shard.index),
                None => format!("run-{position}"),
            };
            let is_named_in_report =
                manifest.profile.is_some() && manifest.profile == self.manifest.profile;
            for name in folder.own_files(&manifest) {
                let mut steps = name.iter();
                let top = steps.next().unwrap_or_default();
                let to = match top.to_str().unwrap_or_default() {
                    kind if !is_wanted(kind) || folder.path().join(top).is_symlink() => continue,
                    "profile" if is_named_in_report => name.clone(),
                    "logs" | "profile" => Path::new(top).join(&part).join(steps.as_path()),
                    "audio"
                    | RunFolder::WORST_CLIPS
                    | "stage-config.yaml"
                    | "base-stage-config.yaml" => name.clone(),
                    _ => continue,
                };
                copy(&folder.path().join(&name), &into.path().join(to))?;
            }
        }
        Ok(())
    }
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    if to.exists() {
        return Ok(());
    }
    let folder = to.parent().map_or(Ok(()), fs::create_dir_all);
    // Traces can run to gigabytes, which a hard link does not take again.
    let copy = |()| fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop));
    folder.and_then(copy).with_context(|| format!("cannot copy {}", from.display()))
}
