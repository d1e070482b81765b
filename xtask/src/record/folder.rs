//! The layout of a run folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::{Manifest, Measurement, Purpose, RequestRecord, file};

const MANIFEST: &str = "manifest.json";

/// All that a run writes, and so all that the next run into the same folder removes.
const CONTENTS: &[&str] = &[
    "verdict.json",
    "report.md",
    "report.html",
    "junit.xml",
    "criteria.json",
    "bisect.json",
    "stage-config.yaml",
    "base-stage-config.yaml",
    "requests",
    "audio",
    "logs",
    "profile",
    MANIFEST,
];

#[derive(Debug, Clone)]
pub struct RunFolder(PathBuf);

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
        let folder = Self(std::path::absolute(path).with_context(cannot)?);
        if Self::is_at(path) {
            folder.manifest().with_context(cannot)?;
            folder.clear().with_context(cannot)?;
        } else if let Some(name) = CONTENTS.iter().find(|name| has_content(&path.join(name))) {
            bail!(
                "{}: its `{name}` is not from a run, and would be lost; give another --out",
                cannot()
            );
        }
        fs::create_dir_all(folder.0.join("logs")).with_context(cannot)?;
        Ok(folder)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        ensure!(path.exists(), "{name} does not exist; give the folder that a run wrote (--out)");
        ensure!(Self::is_at(path), "{name} is not a run folder: it has no {MANIFEST}");
        Ok(Self(path.to_owned()))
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
        self.0.join(MANIFEST)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.0.join("logs").join(format!("{name}.log"))
    }

    pub fn manifest(&self) -> Result<Manifest> {
        file::read_json(&self.manifest_path())
    }

    pub fn save_manifest(&self, manifest: &Manifest) -> Result<()> {
        file::write_json(&self.manifest_path(), manifest)
    }

    pub fn requests(&self, of: &Measurement) -> Result<Vec<RequestRecord>> {
        file::read_json_lines(&self.requests_path(of))
    }

    /// An even sample that fits in about `most_bytes`, and the bytes that it took.
    pub fn some_requests(
        &self,
        of: &Measurement,
        most_bytes: usize,
    ) -> Result<(Vec<RequestRecord>, usize)> {
        file::sample_json_lines(&self.requests_path(of), most_bytes)
    }

    pub fn save_requests(&self, of: &Measurement, requests: &[RequestRecord]) -> Result<()> {
        self.save_audio(of, requests)?;
        let row = |request| Row { cell: &of.cell, start: of.start, request };
        file::write_json_lines(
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
            file::write(&self.0.join("audio").join(name), wav)?;
        }
        Ok(())
    }

    fn requests_path(&self, of: &Measurement) -> PathBuf {
        self.0.join("requests").join(format!("{:02}-{}.jsonl", of.start, stem(of)))
    }

    fn clear(&self) -> std::io::Result<()> {
        for path in CONTENTS.iter().map(|name| self.0.join(name)).filter(|path| path.exists()) {
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
        }
        Ok(())
    }
}

/// Two names can share a slug, so a digest of the whole name follows it.
fn stem(of: &Measurement) -> String {
    format!("{}-{}", file::slug(&of.cell), &file::digest(&of.cell)[..6])
}

fn has_content(path: &Path) -> bool {
    fs::read_dir(path).map_or(path.exists(), |mut entries| entries.next().is_some())
}
