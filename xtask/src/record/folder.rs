//! The layout of a run folder.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::{Manifest, Measurement, Progress, Purpose, RequestRecord};
use crate::files;

const MANIFEST: &str = "manifest.json";

/// What a pipeline posts or acts on.
const CONCLUSIONS: &[&str] =
    &["verdict.json", "report.md", "report.html", "junit.xml", "bisect.json"];

/// The rest of what a run writes. The next run into the same folder removes both lists, in order.
const EVIDENCE: &[&str] = &[
    "criteria.json",
    "stage-config.yaml",
    "base-stage-config.yaml",
    "requests",
    "audio",
    "logs",
    "profile",
    MANIFEST,
];

#[derive(Debug, Clone)]
pub struct RunFolder {
    path: PathBuf,
    _lock: Option<Arc<File>>,
}

#[derive(Serialize)]
struct Row<'a> {
    cell: &'a str,
    start: u32,
    #[serde(flatten)]
    request: &'a RequestRecord,
}

impl RunFolder {
    /// Clears an earlier run out of `path`, so that its verdict cannot pass for this one's.
    pub fn create(path: &Path) -> Result<Self> {
        let cannot = || format!("cannot use {} as the run folder", path.display());
        fs::create_dir_all(path).with_context(cannot)?;
        let whole = std::path::absolute(path).with_context(cannot)?;
        let folder = Self { path: whole, _lock: None }.locked()?;
        let mut contents = CONCLUSIONS.iter().chain(EVIDENCE);
        if Self::is_at(path) {
            folder.manifest().with_context(cannot)?;
            contents.try_for_each(|name| folder.remove(name)).with_context(cannot)?;
        } else if let Some(name) = contents.find(|name| has_content(&path.join(name))) {
            bail!(
                "{}: its `{name}` is not from a run, and would be lost; give another --out",
                cannot()
            );
        }
        files::remove_unfinished(path);
        fs::create_dir_all(folder.path.join("logs")).with_context(cannot)?;
        Ok(folder)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        ensure!(path.exists(), "{name} does not exist; give the folder that a run wrote (--out)");
        ensure!(Self::is_at(path), "{name} is not a run folder: it has no {MANIFEST}");
        Ok(Self { path: path.to_owned(), _lock: None })
    }

    /// Keeps other gates from writing here while this value lives. The folder itself is the lock.
    pub fn locked(self) -> Result<Self> {
        let name = files::near(&self.path);
        let lock =
            File::open(&self.path).with_context(|| format!("cannot open {}", name.display()))?;
        // A file system without locks is used all the same.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another perf-gate is writing to {}; give another --out", name.display());
        }
        Ok(Self { _lock: Some(Arc::new(lock)), ..self })
    }

    /// Removes the verdict and the reports, which `check` can write again.
    pub fn withdraw_conclusions(&self) -> Result<()> {
        // Anyone's folder can hold a file of that name.
        self.manifest()?;
        Ok(CONCLUSIONS.iter().try_for_each(|name| self.remove(name))?)
    }

    /// From now on the run reads as an error, so that it cannot pass for the one that was to follow.
    pub fn supersede(&self) -> Result<()> {
        let message = "these results are an earlier run's: the command that was to replace them \
                       stopped before it began"
            .to_owned();
        self.save_manifest(&Manifest { progress: Progress::Error { message }, ..self.manifest()? })
    }

    pub fn is_at(path: &Path) -> bool {
        path.join(MANIFEST).is_file()
    }

    /// `path` if it is a run folder, else those below it, as downloaded artifacts lie.
    pub fn find(path: &Path) -> Vec<PathBuf> {
        if Self::is_at(path) {
            return vec![path.to_owned()];
        }
        // `file_type` does not follow links, so a cycle of them cannot trap the search.
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut found: Vec<PathBuf> = folders.flat_map(|entry| Self::find(&entry.path())).collect();
        found.sort();
        found
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.path.join(MANIFEST)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.path.join("logs").join(format!("{name}.log"))
    }

    pub fn manifest(&self) -> Result<Manifest> {
        files::read_json(&self.manifest_path())
    }

    pub fn save_manifest(&self, manifest: &Manifest) -> Result<()> {
        files::write_json(&self.manifest_path(), manifest)
    }

    pub fn has_requests(&self, of: &Measurement) -> bool {
        self.requests_path(of).exists()
    }

    pub fn requests(&self, of: &Measurement) -> Result<Vec<RequestRecord>> {
        files::read_json_lines(&self.requests_path(of))
    }

    /// An even sample that fits in about `most_bytes`, and the bytes that it took.
    pub fn some_requests(
        &self,
        of: &Measurement,
        most_bytes: usize,
    ) -> Result<(Vec<RequestRecord>, usize)> {
        files::sample_json_lines(&self.requests_path(of), most_bytes)
    }

    pub fn save_requests(&self, of: &Measurement, requests: &[RequestRecord]) -> Result<()> {
        self.save_audio(of, requests)?;
        let row = |request| Row { cell: &of.cell, start: of.start, request };
        files::write_json_lines(
            &self.requests_path(of),
            &requests.iter().map(row).collect::<Vec<_>>(),
        )
    }

    /// A later measurement replaces its build's earlier files, so repeats take no more room.
    fn save_audio(&self, of: &Measurement, requests: &[RequestRecord]) -> Result<()> {
        let build = if of.purpose == Purpose::Base { "base-" } else { "" };
        for request in requests {
            let Some(wav) = &request.response.recording else { continue };
            let name =
                format!("{build}{}-{}-{}.wav", stem(of), request.phase.name(), request.index);
            files::write(&self.path.join("audio").join(name), wav)?;
        }
        Ok(())
    }

    fn requests_path(&self, of: &Measurement) -> PathBuf {
        self.path.join("requests").join(format!("{:02}-{}.jsonl", of.start, stem(of)))
    }

    fn remove(&self, name: &str) -> std::io::Result<()> {
        match self.path.join(name) {
            path if path.is_dir() => fs::remove_dir_all(path),
            path if path.exists() => fs::remove_file(path),
            _ => Ok(()),
        }
    }
}

/// Two names can share a slug, so a digest of the whole name follows it.
fn stem(of: &Measurement) -> String {
    format!("{}-{}", files::slug(&of.cell), &files::digest(&of.cell)[..6])
}

fn has_content(path: &Path) -> bool {
    fs::read_dir(path).map_or(path.exists(), |mut entries| entries.next().is_some())
}
