//! Finding runs under some folders. One that cannot be read is named, and stops nothing.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::gate::stored::Stored;
use crate::gate::{Project, bisect, imported, sign_off};
use crate::record::{RunFolder, RunKind};
use crate::report::history::Skipped;

#[derive(Default)]
struct Found {
    runs: Vec<Stored>,
    skipped: Vec<Skipped>,
    /// Stops a loop of links.
    seen: BTreeSet<PathBuf>,
}

/// By folder, then oldest first, and each once. Upstream's files take `suite` as their name.
pub fn read(
    project: &Project,
    paths: &[PathBuf],
    suite: Option<&str>,
) -> Result<(Vec<Stored>, Vec<Skipped>)> {
    for path in paths {
        ensure!(path.exists(), "{} does not exist; give a folder of stored runs", path.display());
    }
    let mut found = Found::default();
    found.visit(paths);
    let Found { mut runs, skipped, .. } = found;
    for run in runs.iter_mut().filter(|run| !RunFolder::is_at(&run.path)) {
        label(run, project, suite);
    }
    runs.retain(|run| project.hardware.as_ref().is_none_or(|key| *key == run.manifest.hardware));
    runs.sort_by(|a, b| (folder(a), a.manifest.started).cmp(&(folder(b), b.manifest.started)));
    // `check` copies the run that it judges, and an artifact may have been fetched twice.
    let mut seen = BTreeSet::new();
    runs.retain(|run| {
        let manifest = &run.manifest;
        let is_new = |cell: &&crate::record::CellInfo| {
            let key = (&manifest.suite, &manifest.hardware, &manifest.job, &cell.id);
            let started = (manifest.kind != RunKind::Imported).then_some(manifest.started);
            seen.insert(format!("{key:?} {started:?}"))
        };
        manifest.cells.iter().filter(is_new).count() > 0
    });
    Ok((runs, skipped))
}

/// Runs are comparable only within this.
pub fn folder(run: &Stored) -> (&str, &str, bool) {
    (&run.manifest.suite, &run.manifest.hardware, run.manifest.simulated)
}

/// This machine's hardware says nothing about where the files were made, so it is not detected.
fn label(run: &mut Stored, project: &Project, suite: Option<&str>) {
    let manifest = &mut run.manifest;
    if let Some(suite) = suite {
        manifest.suite = suite.to_owned();
    }
    if let Some(key) = project.hardware.as_ref().filter(|_| !manifest.simulated) {
        manifest.hardware = key.clone();
    }
    run.criteria.policies =
        imported::policies(manifest, project.known_suite(&manifest.suite), None).collect();
}

impl Found {
    fn visit(&mut self, paths: &[PathBuf]) {
        let mut files = Vec::new();
        for path in paths {
            if path.is_dir() {
                let visited = self.folder(path);
                self.note(path, visited);
            } else {
                // Tried alone first, so that one damaged file does not take its night with it.
                let read = Stored::read_all(std::slice::from_ref(path));
                files.extend(self.note(path, read).map(|_| path.clone()));
            }
        }
        if let Some(first) = files.first() {
            let runs = self.note(first, Stored::read_all(&files));
            self.runs.extend(runs.into_iter().flatten());
        }
    }

    fn folder(&mut self, path: &Path) -> Result<()> {
        let cannot = || format!("cannot read {}", path.display());
        let is_new = self.seen.insert(path.canonicalize().with_context(cannot)?);
        if !is_new || path.join(bisect::FILE_NAME).exists() {
            return Ok(());
        }
        if RunFolder::is_at(path) {
            let mut run = Stored::read(path)?;
            // The bulk of a run, which a history has no use for.
            run.criteria.baseline = None;
            self.runs.push(run);
            return Ok(());
        }
        ensure!(
            !path.join("verdict.json").exists(),
            "{} has a verdict but no manifest.json",
            path.display()
        );
        let entries = fs::read_dir(path).with_context(cannot)?.map(|entry| Ok(entry?.path()));
        let mut entries = entries.collect::<Result<Vec<_>>>().with_context(cannot)?;
        entries.retain(|entry| {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            let is_json = entry.extension().is_some_and(|end| end == "json" || end == "jsonl");
            !name.starts_with('.')
                && ![super::FILE_NAME, sign_off::JSON].contains(&&*name)
                && (entry.is_dir() || is_json && entry.is_file())
        });
        entries.sort();
        self.visit(&entries);
        Ok(())
    }

    fn note<T>(&mut self, path: &Path, read: Result<T>) -> Option<T> {
        let skip =
            |error| Skipped { path: path.display().to_string(), reason: format!("{error:#}") };
        read.map_err(|error| self.skipped.push(skip(error))).ok()
    }
}
