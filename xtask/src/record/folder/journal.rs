//! What a run in progress has added to its manifest. Writing all of that again after each cell
//! would cost the square of the cells.

use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::RunFolder;
use crate::files;
use crate::record::{CellInfo, Manifest, Measurement, Pairing, Start};

pub const FILE_NAME: &str = "journal.jsonl";
/// Up to this many measurements, the manifest itself is kept up to date.
const SAVED_WHOLE: usize = 8;

/// How many of each of a manifest's growing lists are on disk.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Saved {
    starts: usize,
    measurements: usize,
    #[serde(default)]
    pairs: usize,
    warnings: usize,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    after: Saved,
    starts: Vec<Start>,
    measurements: Vec<Measurement>,
    #[serde(default)]
    pairs: Vec<Pairing>,
    warnings: Vec<String>,
    /// Those of the new measurements, with what their servers showed of them.
    #[serde(default)]
    cells: Vec<CellInfo>,
}

impl Saved {
    pub fn all_of(manifest: &Manifest) -> Self {
        let Manifest { starts, measurements, pairs, warnings, .. } = manifest;
        Self {
            starts: starts.len(),
            measurements: measurements.len(),
            pairs: pairs.len(),
            warnings: warnings.len(),
        }
    }
}

impl RunFolder {
    pub fn save_progress(&self, manifest: &Manifest, saved: &mut Saved) -> Result<()> {
        // The first cells also show what the server is, which is no part of an entry.
        match manifest.measurements.len() <= SAVED_WHOLE {
            true => self.save_manifest(manifest)?,
            false => self.append(manifest, *saved)?,
        }
        *saved = Saved::all_of(manifest);
        Ok(())
    }

    fn append(&self, manifest: &Manifest, saved: Saved) -> Result<()> {
        let new = &manifest.measurements[saved.measurements..];
        let is_measured = |info: &&CellInfo| new.iter().any(|taken| taken.cell == info.id);
        let entry = Entry {
            cells: manifest.cells.iter().filter(is_measured).cloned().collect(),
            after: saved,
            starts: manifest.starts[saved.starts..].to_vec(),
            measurements: new.to_vec(),
            pairs: manifest.pairs[saved.pairs..].to_vec(),
            warnings: manifest.warnings[saved.warnings..].to_vec(),
        };
        files::append_json_line(&self.path.join(FILE_NAME), &entry)
    }

    pub(super) fn replay_journal(&self, manifest: &mut Manifest) -> Result<()> {
        let path = self.path.join(FILE_NAME);
        let entries = if path.exists() { files::read_whole_json_lines(&path)? } else { Vec::new() };
        for Entry { after, starts, measurements, pairs, warnings, cells } in entries {
            for info in cells {
                if let Some(known) = manifest.cells.iter_mut().find(|it| it.id == info.id) {
                    *known = info;
                }
            }
            extend(&mut manifest.starts, after.starts, starts);
            extend(&mut manifest.measurements, after.measurements, measurements);
            extend(&mut manifest.pairs, after.pairs, pairs);
            extend(&mut manifest.warnings, after.warnings, warnings);
        }
        Ok(())
    }

    pub(super) fn clear_journal(&self) -> Result<()> {
        match fs::remove_file(self.path.join(FILE_NAME)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.context("cannot remove the journal"),
        }
    }
}

/// A gate that was killed between saving its manifest and clearing the journal has some in both.
fn extend<T>(list: &mut Vec<T>, after: usize, more: Vec<T>) {
    list.extend(more.into_iter().skip(list.len().saturating_sub(after)));
}
