//! The file that lists a dataset's rows, and errors that point into it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};

use crate::config::{Location, Media, Modality, Row};

const MAX_ROWS: usize = 1_000_000;

pub struct Index {
    pub path: PathBuf,
    pub text: String,
    pub rows: Vec<(Place, Arc<Row>)>,
    pub warnings: Vec<String>,
}

pub enum Place {
    Line(usize),
    /// The first line with this JSON string, which is looked for only when there is an error.
    Mention(String),
}

impl Index {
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
                if rows.len() == MAX_ROWS && row.is_some() {
                    let message = format!("the limit is {MAX_ROWS} rows; cut the file here");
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
