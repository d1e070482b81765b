//! Finding result files, and the results in each.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::name::{Name, requests_in_name};
use super::reading::Reading;
use super::settings::Settings;
use super::{diffusion, json, serving};
use crate::files::{self, Kind};
use crate::record::RunFolder;

const WANTED: &str = "give a run folder, or what `vllm bench serve --save-result`, `perf-gate bench` or the diffusion runner saved";

pub struct Found {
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
    pub results: Vec<Found>,
    pub warnings: Vec<String>,
}

pub fn batches(paths: &[PathBuf]) -> Result<Vec<Batch>> {
    let (mut batches, mut loose) = (Vec::new(), Batch::default());
    for path in paths {
        let shown = path.display();
        ensure!(path.exists(), "{shown} does not exist; {WANTED}");
        if path.is_dir() {
            let found = walk(path, &mut BTreeSet::new())?;
            ensure!(!found.is_empty(), "{shown} holds no benchmark results; {WANTED}");
            batches.extend(found);
        } else {
            let found = read(path)?;
            ensure!(!found.is_empty(), "{shown} is not a benchmark result; {WANTED}");
            loose.results.extend(found);
        }
    }
    batches.extend(Some(loose).filter(|loose| !loose.results.is_empty()));
    Ok(batches)
}

/// Whether any lie at any depth, outside run folders.
pub fn holds_results(folder: &Path) -> Result<bool> {
    Ok(!walk(folder, &mut BTreeSet::new())?.is_empty())
}

/// `seen` stops a loop of links.
fn walk(folder: &Path, seen: &mut BTreeSet<PathBuf>) -> Result<Vec<Batch>> {
    let cannot = || format!("cannot read {}", folder.display());
    if !seen.insert(folder.canonicalize().with_context(cannot)?) {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(folder).with_context(cannot)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<Result<Vec<_>>>().with_context(cannot)?;
    paths.retain(|path| !stem(path).starts_with('.'));
    paths.sort();
    let mut own = Batch { folder: Some(folder.to_owned()), ..Batch::default() };
    let mut batches = Vec::new();
    for path in paths {
        let shown = path.display();
        if RunFolder::is_at(&path) {
            own.warnings.push(format!("`{shown}` is a run folder, and was passed over."));
        } else if path.is_dir() {
            batches.extend(walk(&path, seen)?);
        } else if path.is_file() && path.extension().is_some_and(|e| e == "json" || e == "jsonl") {
            let found = read(&path)?;
            if found.is_empty() {
                let should_be_one = Name::parse(&stem(&path)).is_some();
                ensure!(!should_be_one, "{shown} is not a benchmark result; {WANTED}");
                own.warnings
                    .push(format!("`{shown}` is no benchmark result, and was passed over."));
            }
            own.results.extend(found);
        }
    }
    batches.extend(Some(own).filter(|own| !own.results.is_empty()));
    Ok(batches)
}

/// Empty for JSON of some other kind.
fn read(path: &Path) -> Result<Vec<Found>> {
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
    if !entries.iter().any(|entry| is_result(entry)) {
        return Ok(Vec::new());
    }
    let name = Name::parse(&stem(path));
    let found = |(index, entry): (usize, &Value)| {
        ensure!(is_result(entry), "{shown}: entry {} is no benchmark result; remove it", index + 1);
        let reading = match diffusion::is_one(entry) {
            true => diffusion::read(entry),
            false => serving::read(entry, name.as_ref(), requests_in_name(&stem(path))),
        };
        let digest = files::digest(format!("{} {:?} {entry}", reading.key.id(), reading.date));
        Ok(Found { path: path.to_owned(), digest, reading, settings: Settings::of(entry) })
    };
    entries.into_iter().enumerate().map(found).collect()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
