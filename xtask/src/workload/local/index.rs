//! The file that lists a dataset's rows: where it is, and errors that point into it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, ensure};

use super::{json_lines, questions, seed_tts};
use crate::config::{Layout, Local, Location, Media, Modality, Row};
use crate::record::file;
use crate::record::input::{self, Kind};

const MOST_ROWS: usize = 1_000_000;

pub struct Index {
    path: PathBuf,
    pub text: String,
    rows: Vec<(Place, Arc<Row>)>,
    pub warnings: Vec<String>,
}

pub enum Place {
    Line(usize),
    /// The first line with this JSON string, which is looked for only when there is an error.
    Mention(String),
}

impl Index {
    pub fn read(root: &Path, local: &Local) -> Result<Self> {
        let path = locate(root, local)?;
        let text = input::text(&path, Kind::Dataset)?.content;
        let index = Self::parse(path, text, local.layout)?;
        index.check_each(|row| row.all_media().try_for_each(check_media))?;
        Ok(index)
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

    pub fn rows(&self) -> Vec<Arc<Row>> {
        self.rows.iter().map(|(_, row)| row.clone()).collect()
    }

    /// Names the first row that fails, and how many more do.
    pub fn check_each(&self, check: impl Fn(&Row) -> Result<()>) -> Result<()> {
        let mut faults = self.rows.iter().filter_map(|(at, row)| Some((at, check(row).err()?)));
        let Some((place, error)) = faults.next() else { return Ok(()) };
        Err(match faults.count() {
            0 => self.error(place, error),
            more => self.error(place, format!("{error:#} (and {more} more like it)")),
        })
    }

    /// Reads each line that is not blank. `parse` gives `None` for one that holds no row.
    pub fn each_line(
        &self,
        mut parse: impl FnMut(&str) -> Result<Option<Row>>,
    ) -> Result<Vec<(Place, Row)>> {
        let mut rows = Vec::new();
        for (number, line) in (1..).zip(self.text.lines().map(str::trim)) {
            if !line.is_empty() {
                let place = Place::Line(number);
                let row = parse(line).map_err(|error| self.error(&place, error))?;
                if rows.len() == MOST_ROWS && row.is_some() {
                    let message = format!("the limit is {MOST_ROWS} rows; cut the file here");
                    return Err(self.error(&place, message));
                }
                rows.extend(row.map(|row| (place, row)));
            }
        }
        Ok(rows)
    }

    /// A file that a row names, which is relative to the index.
    pub fn file(&self, modality: Modality, name: &str) -> Media {
        let path = self.path.parent().unwrap_or(Path::new("")).join(name);
        Media { modality, location: Location::File(path) }
    }

    pub fn name(&self) -> std::path::Display<'_> {
        self.path.display()
    }

    pub fn error(&self, place: &Place, message: impl std::fmt::Display) -> Error {
        let line = match place {
            Place::Line(line) => *line,
            Place::Mention(text) => {
                let quoted = format!("\"{text}\"");
                self.text.lines().position(|line| line.contains(&quoted)).unwrap_or(0) + 1
            }
        };
        anyhow!("{}:{line}: {message:#}", self.name())
    }
}

fn locate(root: &Path, local: &Local) -> Result<PathBuf> {
    let Local { layout, path: written, .. } = local;
    let home = || std::env::var("HOME").ok();
    let variable = |name: &str| std::env::var(name).map(Some);
    let expanded = shellexpand::full_with_context(written, home, variable).map_err(|error| {
        anyhow!("`dataset_path` is \"{written}\", but {} is not set; set it", error.var_name)
    })?;
    let path = file::near(&root.join(&*expanded));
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
