//! Finding a dataset's list of rows, and reading it in its layout.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::index::Index;
use super::{json_lines, questions, seed_tts};
use crate::config::{Layout, Local, Location, Media};
use crate::files::{self, Kind};

/// What a clone made without Git LFS has in place of each large file.
const LFS_POINTER: &[u8] = b"version https://git-lfs";

impl Index {
    pub fn read(root: &Path, local: &Local) -> Result<Self> {
        let mut index = Self::open(root, local)?;
        index.check_each(|row| row.all_media().try_for_each(check_media))?;
        // No error, since a clone may hold only the files of the rows that are sent.
        let unfetched = index.check_each(|row| row.all_media().try_for_each(check_fetched));
        index.warnings.extend(unfetched.err().map(|error| format!("{error:#}")));
        Ok(index)
    }

    fn open(root: &Path, local: &Local) -> Result<Self> {
        let path = locate(root, local)?;
        let text = files::text(&path, Kind::Dataset)?;
        Self::parse(path, text, local.layout)
    }

    /// Opens none of the files that the rows name.
    pub fn parse(path: PathBuf, text: String, layout: Layout) -> Result<Self> {
        let mut index = Self { path, text, rows: Vec::new(), warnings: Vec::new() };
        let rows = match layout {
            Layout::JsonLines => json_lines::read(&mut index),
            Layout::WorldSense => questions::world_sense(&index),
            Layout::DailyOmni => questions::daily_omni(&index),
            layout => seed_tts::read(&index, layout),
        }?;
        ensure!(!rows.is_empty(), "{} has no rows; add some", index.path.display());
        index.rows = rows.into_iter().map(|(place, row)| (place, Arc::new(row))).collect();
        index.check_each(|row| row.subtask.as_deref().map_or(Ok(()), check_subtask))?;
        Ok(index)
    }
}

/// The dataset's own path and the files that its rows name, as far as this machine can tell.
pub fn files_of(root: &Path, local: &Local) -> Vec<PathBuf> {
    let rows = Index::open(root, local).map(|index| index.rows()).unwrap_or_default();
    let media = rows.iter().flat_map(|row| row.all_media()).filter_map(|it| match &it.location {
        Location::File(path) => Some(path.clone()),
        Location::Url(_) => None,
    });
    expand(root, &local.path).into_iter().chain(media).collect()
}

fn expand(root: &Path, written: &str) -> Result<PathBuf> {
    let home = || std::env::var("HOME").ok();
    let variable = |name: &str| std::env::var(name).map(Some);
    let expanded = shellexpand::full_with_context(written, home, variable).map_err(|error| {
        anyhow!("`dataset_path` is \"{written}\", but {} is not set; set it", error.var_name)
    })?;
    Ok(files::near(&root.join(&*expanded)))
}

fn locate(root: &Path, local: &Local) -> Result<PathBuf> {
    let (layout, path) = (local.layout, expand(root, &local.path)?);
    let inside = match (layout, layout.locale()) {
        (_, Some(locale)) => Some(format!("{}/meta.lst", locale.code())),
        (Layout::WorldSense, _) => Some("worldsense_qa.json".to_owned()),
        (Layout::DailyOmni, _) => Some("qa.json".to_owned()),
        _ => None,
    };
    let (path, wanted) = match inside {
        Some(name) if !path.is_file() => {
            (path.join(&name), format!("the folder that holds {name}"))
        }
        _ => (path, "a JSON Lines file".to_owned()),
    };
    ensure!(
        path.is_file(),
        "the dataset `{}` is missing: there is no file {}; set `dataset_path` to {wanted}. \
         The gate downloads nothing",
        layout.name(),
        path.display()
    );
    Ok(path)
}

/// It becomes part of metric names.
fn check_subtask(name: &str) -> Result<()> {
    ensure!(
        name.chars().count() <= 80 && !name.contains(|c: char| c.is_control() || "[]".contains(c)),
        "the subtask {name:?} must be one line of up to 80 characters, without square brackets"
    );
    Ok(())
}

fn check_media(media: &Media) -> Result<()> {
    let Location::File(path) = &media.location else { return Ok(()) };
    let (modality, shown) = (media.modality.name(), path.display());
    ensure!(
        path.is_file(),
        "the {modality} file {shown} is missing; put it there, or remove the row"
    );
    let opened = File::open(path).and_then(|file| file.metadata());
    let size = opened.with_context(|| format!("cannot read {shown}"))?.len();
    ensure!(size > 0, "the {modality} file {shown} is empty; fetch it again, or remove the row");
    crate::workload::media::media_type(media.modality, path).map(drop)
}

fn check_fetched(media: &Media) -> Result<()> {
    let Location::File(path) = &media.location else { return Ok(()) };
    let mut start = Vec::new();
    File::open(path)?.take(LFS_POINTER.len() as u64).read_to_end(&mut start)?;
    ensure!(
        start != LFS_POINTER,
        "{} is only a Git LFS pointer; fetch it with `git lfs pull`",
        path.display()
    );
    Ok(())
}
