//! The results in one file.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use super::name::{Name, requests_in_name};
use super::reading::Reading;
use super::settings::Settings;
use super::{diffusion, json, serving};
use crate::files::{self, Kind};

pub struct SavedResult {
    pub path: PathBuf,
    /// Of the cell and the result's content, so that a copy is known as one.
    pub digest: String,
    pub reading: Reading,
    pub settings: Settings,
}

/// The results directly in one folder, or of all the files that were named one by one.
#[derive(Default)]
pub struct Batch {
    pub folder: Option<PathBuf>,
    pub results: Vec<SavedResult>,
}

/// Empty for JSON of some other kind, unless it is named like a result.
pub fn read_file(path: &Path) -> Result<Vec<SavedResult>> {
    let shown = path.display();
    let documents = json::parse(&files::text(path, Kind::Results)?).map_err(|error| {
        match files::too_deep(&error) {
            Some(why) => anyhow!("{shown}:{}: {why}", error.line()),
            None => anyhow!("{shown} is not JSON, or was cut short; fetch it again: {error}"),
        }
    })?;
    ensure!(!documents.is_empty(), "{shown} is empty; run the benchmark again");
    let entries: Vec<&Value> = documents
        .iter()
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
        .collect();
    let is_result = |entry: &Value| serving::is_one(entry) || diffusion::is_one(entry);
    let name = Name::parse(&stem(path));
    if !entries.iter().any(|entry| is_result(entry)) {
        ensure!(name.is_none(), "{shown} is not a benchmark result; run the benchmark again");
        return Ok(Vec::new());
    }
    let found = |(index, entry): (usize, &Value)| {
        ensure!(is_result(entry), "{shown}: entry {} is no benchmark result; remove it", index + 1);
        let reading = match diffusion::is_one(entry) {
            true => diffusion::read(entry),
            false => serving::read(entry, name.as_ref(), requests_in_name(&stem(path))),
        };
        let digest = files::digest(format!("{} {:?} {entry}", reading.key.id(), reading.date));
        Ok(SavedResult { path: path.to_owned(), digest, reading, settings: Settings::of(entry) })
    };
    entries.into_iter().enumerate().map(found).collect()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
